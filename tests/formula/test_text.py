import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from random_formulas import ROWS, formulas, reference

from genmodel import Formula, GenmodelError, GenmodelWarning
from genmodel.formula import evaluation, intervals, parsing
from genmodel.formula.shapes import ANYTHING


def value(text, **row):
    return Formula.parse(text).evaluate(row)[0]


@settings(max_examples=200)
@given(formulas())
def test_print_then_parse_gives_the_same_formula(formula):
    again = Formula.parse(str(formula))
    assert again == formula == pickle.loads(pickle.dumps(formula))
    np.testing.assert_array_equal(again.evaluate(ROWS), formula.evaluate(ROWS))


@settings(max_examples=200)
@given(formulas())
def test_the_evaluator_equals_the_reference(formula):
    expected = [reference(formula, row) for row in ROWS.to_dict("records")]
    np.testing.assert_allclose(formula.evaluate(ROWS), expected, rtol=1e-9, atol=1e-9)


@settings(max_examples=40)
@given(formulas())
def test_a_row_scores_the_same_alone_as_in_a_batch(formula):
    alone = [formula.evaluate(ROWS.iloc[[i]])[0] for i in range(len(ROWS))]
    np.testing.assert_array_equal(formula.evaluate(ROWS), alone)


@pytest.mark.parametrize(
    ("inline", "printed"),
    [
        (
            "1 + 2 * (a / b: blank is 1, held to 0..3)",
            "score = 1 + 2 * (a / b)\nwhere   a / b: blank is 1, held to 0..3",
        ),
        ("(a + b: held to -1..2) - 1", "score = a + b - 1\nwhere   a + b: held to -1..2"),
        ("(a: blank is 1) * b", "score = a * b\nwhere   a: blank is 1"),
        ("(a * b: at most 1) + sin(a * b)", "score = a * b + sin(a * b)\nwhere   a * b: at most 1"),
    ],
)
def test_a_clause_beside_its_part_is_printed_in_the_footer(inline, printed):
    formula = Formula.parse(inline)
    assert (str(formula), Formula.parse(printed)) == (printed, formula)


def test_every_kind_of_table_in_memory_is_scored():
    frame, formula = pd.DataFrame({"x0": [5.0, 7.0], "x1": [1.0, 2.0]}), Formula.parse("x0 - x1")
    kinds = pa.table(frame), frame.to_dict("records"), frame.to_records(), list(frame.itertuples()), frame.to_numpy()
    assert [formula(table).tolist() for table in kinds] == [[4, 5]] * len(kinds)
    with pytest.raises(GenmodelError, match="from_formula"):
        formula("rows.csv")


def test_blocks_join_up():
    x = np.arange(2.5 * evaluation.BLOCK)
    np.testing.assert_array_equal(Formula.parse("2 * x")({"x": x}), 2 * x)


@settings(max_examples=300)
@given(formulas())
def test_simplify_keeps_the_value(formula):
    simple = formula.simplify()
    assert simple.size <= formula.size
    assert Formula.parse(str(simple)) == simple
    np.testing.assert_allclose(simple.evaluate(ROWS), formula.evaluate(ROWS), rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize(
    ("text", "simple"),
    [
        ("min(min(a, 3), 2)", "min(a, 2)"),
        ("2 * (3 * a) + 1 + b - 4", "6 * a + b - 3"),
        ("a + -2 * b", "a - 2 * b"),
        ("--a * 1 + 0", "a"),
        ("0 * a", "0 * a"),  # blank where a is
    ],
)
def test_simplify(text, simple):
    assert str(Formula.parse(text).simplify()) == simple


@settings(max_examples=200)
@given(formulas())
def test_proved_bounds_and_directions_hold(formula):
    low, high = reach = intervals.bounds(formula.tree, formula.clauses)[formula.tree]
    scores = formula.evaluate(ROWS)
    assert reach == ANYTHING or np.all((scores >= low - 1e-9 * abs(low)) & (scores <= high + 1e-9 * abs(high)))
    if reach != ANYTHING and (way := intervals.direction(formula.tree, "a", formula.clauses)) is not None:
        rows = ROWS.dropna(subset="a").eval("a = a + 0.01")  # no value is then a code
        change = formula.evaluate(rows.assign(a=rows.a + 0.7)) - formula.evaluate(rows)
        assert np.all(way * change >= -1e-9) if way else not change.any()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a - (b - c)", 3),
        ("a / (b * c)", 0.125),
        ("5 - -3", 8),
        ("100000 * 100000", 1e10),
        ("int(-2.7)", -2),
        ("-b^2", -4),
        ("b^3^2", 512),
        ("b^-1", 0.5),
        ("1 / 0", 1),
        ("ssqrt(-4)", -2),
        ("slog(-a)", -np.log(2)),
        ("score = a\n + b", 3),
    ],
)
def test_arithmetic(text, expected):
    assert value(text, a=1, b=2, c=4) == expected


@pytest.mark.parametrize("text", ["sqrt(-4 * a)", "log(-4 * a)", "1 / exp(1000 * a)", "b > 0", "max(1, b)", "b / 0"])
def test_a_typed_formula_has_no_hidden_guards(text):
    with pytest.warns(GenmodelWarning, match="1 of 1 scores are blank"):
        assert np.isnan(Formula.parse(text)({"a": 1, "b": None})[0])


def test_own_output_parses():
    formula = Formula.parse(str(Formula.parse("max(0, (x > 0.5) - x)")))
    assert formula({"x": [0.25, 0.75]}).tolist() == [0, 0.25]


def test_a_threshold_is_exact():
    assert Formula.parse("x > 0.1")({"x": [np.nextafter(0.1, 0), 0.1, np.nextafter(0.1, 1)]}).tolist() == [0, 0, 1]


def test_clauses():
    text = 'x + 10 * missing(x) + 100 * (c = "Yes") where x: blank is 2, held to 1..4; c: blank is ""'
    rows = pd.DataFrame({"x": [0, 9, None, ""], "c": [" YES ", "no", None, "yes"]})
    assert Formula.parse(text)(rows).tolist() == [101, 4, 12, 112]
    assert value("d where d: days since 2024-01-01", d="2024-01-03 12:00") == 2.5


def test_a_code_has_its_own_flag_and_takes_the_fill():
    text = "x + 10 * (x is -98) + 100 * missing(x) where x: blank or 96 or -98 is 1, held to 0..13"
    assert Formula.parse(text)({"x": [2, 96, -98, None, 97]}).tolist() == [2, 1, 11, 101, 13]
    assert [str(term) for term in Formula.parse(text).terms][1:] == ["x is -98", "missing(x)"]


def test_a_range_can_be_open_at_one_end():
    formula = Formula.parse("x - 5 where x: at most 1000; score: at least 0")
    assert formula({"x": [-1e9, 7, 1e9]}).tolist() == [0, 2, 995]


def test_the_words_of_clauses_are_still_names():
    formula = Formula.parse("is * or + at - (is is 3) where or: blank or 2 is 5")
    assert (formula.expression, formula({"is": 3, "or": 2, "at": 1})) == ("is * or + at - (is is 3)", 15)


def test_size_counts_nodes_but_not_clauses():
    assert Formula.parse('1 + 2 * x + 3 * (c in ("a", "b")) where x: blank is 1, held to 0..2').size == 12


def test_terms_stand_alone():
    formula = Formula.parse('1 - 2 * a / b + missing(c) + 3 * (c = "x") where c: blank is ""')
    assert [term.expression for term in formula.terms] == ["a / b", "missing(c)", 'c = "x"']


def test_depth():
    assert value("(" * 300 + "0" + " + 1)" * 300) == value("1 + (" * 300 + "0" + ")" * 300) == 300
    with pytest.raises(GenmodelError, match=f"limit is {parsing.MAX_DEPTH}"):
        Formula.parse("(" * 100_000 + "0" + " + 1)" * 100_000)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "found the end"),
        ("rate %", "backticks"),
        ("a < b < c", "do not chain"),
        ("min(a)", "takes 2"),
        ("open(a)", "unknown function open"),
        ("1e999", "finite number"),
        ("(a * b: held to 0..1) where a * b: blank is 0", "one clause for each"),
        ("log(a * b: held to 1..2)", "brackets of its own"),
        ("(a, b: held to 1..2)", "takes 1"),
        ("a where a: held to 2..1", "lower bound"),
        ('(a is 1) + (a = "x")', "both as a number and as a category"),
        ("a + b is 9", "lone column"),
        ("a is 9 + b", "brackets around"),
        ("a / b where a / b: blank or 9 is 0", "only a column of numbers"),
        ("(d is 9) where d: days since 2020-01-01", "holds dates"),
        ("a where a: at least 0, at most 1", "each at most once"),
        ('a + (a = "x")', "both as a number and as a category"),
    ],
)
def test_bad_text(text, message):
    with pytest.raises(GenmodelError, match=message):
        Formula.parse(text)
