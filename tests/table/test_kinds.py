"""Each column's kind, and the values that its cells become."""

from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from genmodel.errors import GenmodelError
from genmodel.table import ReadOptions, conform, read
from genmodel.table.column import Column
from genmodel.table.reading import stream

NAN = np.nan
NUMBERS = [str(i) for i in range(40)]


def typed(cells, **options):
    return read(pd.DataFrame({"x": cells}), ReadOptions(**options))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12", "-1,000,000"], [1234.5, 12, -1e6]),
        (["1.234,5", "12", ",5"], [1234.5, 12, 0.5]),
        (["1 234,5", "1\xa0000", "2\u202f000"], [1234.5, 1000, 2000]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["$1,200", "($35.50)", "-$4", "$-5", "$ (6)", "7-", "−8"], [1200, -35.5, -4, -5, -6, -7, -8]),
        (["12,50 €", "3 €"], [12.5, 3]),
        (["12.3%", "-5 %", "0", ""], [0.123, -0.05, 0, NAN]),
        (["1E-3", "+2", "1.5e+2"], [0.001, 2, 150]),
        (["1,5E-3", "2"], [0.0015, 2]),
        (["n/a", "NULL", "#DIV/0!", "?", " ", ".", "1"], [NAN] * 6 + [1]),
        (["inf", "-Infinity", "1e999", "1"], [NAN, NAN, NAN, 1]),
        (["007.5", "012"], [7.5, 12]),
        (["1700000000.123456", "1700000000001"], [1700000000.123456, 1700000000001]),
        ([1, "2", None, 2.5, Decimal("0.1")], [1, 2, NAN, 2.5, 0.1]),
        (pd.to_timedelta(["36h", None]), [1.5, NAN]),
    ],
)
def test_numbers(cells, values):
    np.testing.assert_array_equal(typed(cells).frame["x"], values)


def test_a_late_decimal_is_not_cut_off(opened):
    assert opened("x,y\n" + "1,1\n" * 50_000 + "2.7,1\n").frame["x"].iloc[-1] == 2.7


def test_stored_decimals_are_correctly_rounded():
    cells = [Decimal(i) / 100 for i in range(1000)]
    assert read(pa.table({"x": cells})).frame["x"].tolist() == list(map(float, cells))


def test_infinities_are_noted_and_the_callers_frame_is_untouched():
    frame = pd.DataFrame({"x": [1, np.inf, -np.inf]})
    assert read(frame).notes == ["Column 'x': 2 infinite values taken as blank."]
    assert np.isinf(frame["x"]).sum() == 2


@pytest.mark.parametrize(
    ("content", "value"),
    [
        ("x;y\n1.234;0,5\n", 1234),
        ("x;y\n1.234;0.5\n", 1.234),
        ("x;y\n1,234;0,5\n", 1.234),
        ("x,y\n1.234,1\n", 1.234),
        ('x,y\n"1,234",1\n', 1234),
        ("x\ty\n1.234\t1\n", 1.234),
    ],
)
def test_the_rest_of_the_file_settles_a_doubtful_mark(opened, content, value):
    assert opened(content).frame["x"][0] == value


@pytest.mark.parametrize("content", ["x;y\n1.234;1\n", "x;y\n1,234;1\n", "x\ty\n1,234\t1\n", 'x,y\n"1,234","0,5"\n'])
def test_a_mark_that_nothing_settles_is_asked_for(opened, content):
    with pytest.raises(GenmodelError, match=r"column 'x', line 2: .*--decimal"):
        opened(content)
    assert {opened(content, decimal=",").frame["x"][0], 1234 if "1,234" in content else 1.234} == {1234, 1.234}


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*NUMBERS, "tbd"], r"column 'x', row 41: 'tbd' is not a number.*--blank 'tbd'.*--category"),
        (["1.5", "2.5", "3,5"], r"row 3: '3,5' does not fit"),
        (["5%", "7"], r"row 2: '7' is in other units"),
        (["$5", "€7"], r"row 2: '€7' is in other units"),
        (["01/02/2024", "03/04/2024"], r"row 1: '01/02/2024' .*--date-order"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], r"row 3: .*not in the calendar"),
        (["2023-02-28", "2023-02-29"], r"row 2: .*not in the calendar"),
        (["13/01/49", "13/01/50"], r"either century"),
        (["2024-01-01"] * 30 + ["soon"], r"row 31: 'soon' is not a date"),
    ],
)
def test_ambiguous_cells_are_refused(cells, message):
    with pytest.raises(GenmodelError, match=message):
        typed(cells)


def test_options_settle_cells():
    table = typed([*NUMBERS, "TBD", "later"], blank=["tbd", "later"])
    assert table.frame["x"].isna().sum() == 2
    assert conform({"x": ["tbd", "3"]}, table.columns)["x"].isna().tolist() == [True, False]
    assert typed([3.0, 1.0, NAN], category="x").columns["x"] == Column("category", ("1", "3"), notation="code")
    assert typed(["01/02/2024"], date_order="dmy").frame["x"][0] == datetime(2024, 2, 1)


def test_words_in_over_a_twentieth_make_a_category():
    with pytest.raises(GenmodelError, match="not a number"):
        typed([*NUMBERS[:38], "many", "many"])
    table = typed([*NUMBERS[:37], "many", "many", "many"])
    assert table.columns["x"].kind == "category"
    assert "'many'" in table.notes[0]


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["NA", "EU", "", None], ("EU", "NA")),
        (["01234", "90210"], ("01234", "90210")),
        (["Yes", "YES", "yes ", "Yes", "no"], ("no", "Yes")),
        (["New York", "New\xa0York", "New York\t", "New York"], ("New York",)),
        (["3G", "4G", "5G"], ("3G", "4G", "5G")),
        (["1-5", "6-10"], ("1-5", "6-10")),
        (["1.2.10", "1.3.11"], ("1.2.10", "1.3.11")),
        ([True, False], ("False", "True")),
        (pd.Categorical([1, 2], [1, 2, 3]), ("1", "2")),
    ],
)
def test_categories(cells, levels):
    assert typed(cells).columns["x"].levels == levels


@pytest.mark.parametrize("odd", ["SÃO PAULO", "São Paulo."])
def test_levels_that_are_merely_alike_stay_apart_with_a_note(odd):
    table = typed(["São Paulo", "São Paulo", odd])
    assert len(table.columns["x"].levels) == 2
    assert "two levels" in table.notes[0]


@pytest.mark.parametrize("odd", ["São\xa0Paulo", "Sa\u0303o Paulo"])
def test_a_look_alike_spelling_is_remembered_as_long_as_its_level(odd):
    column = typed(["São Paulo", "São Paulo", odd, "Rio"]).columns["x"]
    assert (column.levels, column.spellings) == (("Rio", "São Paulo"), (odd,))
    assert column.keeping(["Rio"]).spellings == ()


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("2024-01-31T10:00:00+05:30", "2024-01-31 04:30"),
        ("2024-01-31 10:00:00.123456789 -0030", "2024-01-31 10:30:00.123457"),
        ("2024/1/31", "2024-01-31"),
        ("2024-03", "2024-03-01"),
        ("31.01.2024", "2024-01-31"),
        ("1/31/2024 12:05 AM", "2024-01-31 00:05"),
        ("1/31/99 12:05:09 pm", "1999-01-31 12:05:09"),
        ("31-Jan-24", "2024-01-31"),
        ("31JAN2024:08:00:00", "2024-01-31 08:00"),
        ("Tuesday, September 3rd, 2024", "2024-09-03"),
        ("March 2024", "2024-03-01"),
        ("9999-12-31", "9999-12-31"),
    ],
)
def test_dates(cell, moment):
    cells = typed([cell, "n/a"]).frame["x"]
    assert cells[0] == datetime.fromisoformat(moment)
    assert pd.isna(cells[1])


@settings(max_examples=40)
@given(
    st.lists(st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1)), min_size=1, max_size=5),
    st.sampled_from(["%Y-%m-%d %H:%M:%S.%f", "%d/%m/%Y %H:%M", "%b %d, %Y %I:%M:%S %p", "%d %B %Y", "%Y/%m/%d"]),
)
def test_dates_agree_with_strptime(moments, form):
    cells = [moment.strftime(form) for moment in moments]
    assert typed(cells, date_order="dmy").frame["x"].tolist() == [datetime.strptime(cell, form) for cell in cells]


@settings(max_examples=40)
@given(st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=5), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_numbers_agree_with_plain_ones(cents, marks):
    cells = [f"{Decimal(amount) / 100:,.2f}".translate(str.maketrans(",.", marks)) for amount in cents]
    assert typed(cells).frame["x"].tolist() == [amount / 100 for amount in cents]


def test_stored_kinds_are_not_guessed_again():
    columns = read(pd.DataFrame({"zip": ["01234", "90210"], "n": [1, 2], "day": ["13/01/2024"] * 2})).columns
    frame = conform({"zip": ["90210"], "n": ["007"], "day": ["01/02/2024"]}, columns)
    assert frame.iloc[0].tolist() == ["90210", 7, datetime(2024, 2, 1)]
    with pytest.raises(GenmodelError, match="column 'n', row 1: 'many' is not a number"):
        conform({"zip": ["90210"], "n": ["many"], "day": [None]}, columns)


def test_a_unit_must_be_the_one_that_was_fitted():
    columns = typed([f"{i} kg" for i in range(30)]).columns
    assert conform({"x": ["3 KG", "4"]}, columns)["x"].tolist() == [3, 4]
    with pytest.raises(GenmodelError, match="'3 lb' is not a number"):
        conform({"x": ["3 lb"]}, columns)


@pytest.mark.parametrize(
    ("early", "late", "column"),
    [("01/02/2024", "13/02/2024", Column("date", date_order="mdy")), ("1.5", "1,5", Column("number"))],
)
def test_a_notation_cannot_change_midway_through_a_stream(saved, short_runs, early, late, column):
    path = saved("x;y\n" + f"{early};1\n" * 200 + f"{late};1\n" * 200)
    with pytest.raises(GenmodelError, match="column 'x', line 202"):
        list(stream(path, {"x": column}, ReadOptions(), []))
