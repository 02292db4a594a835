"""Declared blanks and codes, and the many spellings of a flag, a code and a duration."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from genmodel.errors import GenmodelError
from genmodel.table import ReadOptions, conform, read
from genmodel.table.column import Column

NAN = np.nan


def learned(cells, **options):
    return read(pd.DataFrame({"x": cells}), ReadOptions(**options)).columns["x"]


def later(cells, column):
    return [None if pd.isna(cell) else cell for cell in conform(pd.DataFrame({"x": cells}), {"x": column})["x"]]


@pytest.mark.parametrize(
    "cells", [[-999, 5], np.float32([-999, 5]), ["-999.00", "5"], ["-$999", "$5"], ["-999,0", "5,0"], [-999, "5"]]
)
def test_a_declared_number_is_blank_however_it_is_held(cells):
    table = read(pd.DataFrame({"x": cells}), ReadOptions(blank=-999))
    assert_array_equal(table.frame["x"], [NAN, 5])
    assert later(cells, table.columns["x"]) == [None, 5]


def test_a_declaration_is_for_one_column_or_for_all():
    frame = pd.DataFrame({"Age": [-1, 98, 3], "a=b": [-1, 98, 3], "job": ["refused", "-1", "x"], "y": ["refused"] * 3})
    options = ReadOptions(blank=["age=98", "-1", "refused"], code=["98", "a=b=-1"]).for_target("y")
    table = read(frame, options)
    assert table.frame.isna().sum().to_dict() == {"Age": 2, "a=b": 0, "job": 1, "y": 3}
    assert [column.codes for column in table.columns.values()] == [(), (-1, 98), (), (98,)]
    assert read(frame, ReadOptions(blank={"job": ["refused", -1]})).columns["job"].levels == ("x",)


def test_a_declared_date_is_blank():
    column = learned(["9999-12-31", "2020-01-01"], blank="9999-12-31")
    assert later(np.array(["9999-12-31", "2020-01-01"], "M8[s]"), column) == [None, pd.Timestamp("2020-01-01")]


@pytest.mark.parametrize(
    ("options", "message"), [({"blank": "xx=-1"}, "no column 'xx'"), ({"code": "x=refused"}, "--code takes a number")]
)
def test_a_mistaken_declaration_is_refused(options, message):
    with pytest.raises(GenmodelError, match=message):
        learned([1, 2], **options)


FLAGS = [["yes", "no"], ["TRUE", "FALSE"], ["Y", "N"], ["t", "f"], [True, False], [1, 0], ["1.0", "0.0"]]


@pytest.mark.parametrize("fitted", FLAGS)
def test_every_spelling_of_a_flag_is_one_flag(fitted):
    column = learned(fitted)
    assert [later(cells, column) for cells in FLAGS] == [later(fitted, column)] * len(FLAGS)


@pytest.mark.parametrize(
    ("cells", "count"),
    [
        (["yes", "Y", "true", "no", "0"], 2),
        (["yes", "Y", "no", "unknown"], 3),
        (["7", "7.0", "7.00", "1.2345678E7", "12345678", "x"], 3),
        (["7", "007", "1.1", "1.10", "1E3", "1000"], 6),
        (["N", "T", "Y"], 3),
        (["N", "S", "F", "T"], 4),
        (["yes", "no", "0", "1", "2"], 5),
    ],
)
def test_spellings_are_merged_only_where_they_mean_the_same(cells, count):
    column = learned(cells, category="x")
    assert len(column.levels) == len(set(later(cells, column))) == count


def test_a_letter_is_not_a_flag_without_its_opposite():
    assert later(["N", "0"], learned(["F", "M"])) == ["N", "0"]
    assert later(["N", "false"], Column("category").tested_for(["F"])) == ["N", "F"]
    with pytest.raises(GenmodelError, match="'y' is not a number"):
        later(["y"], learned([0, 1, 2]))


def test_a_code_is_found_by_its_value():
    column = learned(["7", "1.5", "x"], category="x")
    assert later(["7.0", Decimal("7.00"), 7.0, "1.50", "007"], column) == ["7", "7", "7", "1.5", "007"]
    assert later([1234, 90210.0], learned(["01234", "90210"])) == ["01234", "90210"]


def test_a_column_without_a_notation_keeps_every_spelling_apart():
    column = Column("category", ("7", "7.0", "no", "yes"))
    assert later(["7", "7.0", "7.00", "Y"], column) == ["7", "7.0", "7.00", "Y"]


def test_durations_are_days():
    column = learned(["1 days 12:00:00", "-1 days +18:00:00"])
    assert column == learned(pd.to_timedelta(["1h"])) == Column("number", notation="duration")
    cells = ["1 day, 12:00:00", "-1 days +18:00:00", "36:00:00", "2 days", "NaT"]
    assert later(cells, column) == [1.5, -0.25, 1.5, 2, None]
    assert later([1.5], column) == later(["1.5"], column) == [1.5]
    assert learned(["08:00:00", "12:00:00"]).kind == learned(["30 days", "60 days"]).kind == "category"
