import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from genmodel import Formula, GenmodelError, explain
from genmodel.model import Model
from genmodel.monitor import summarize
from genmodel.table.column import Column

REFERENCE = {"a": 1.0, "b": 2.0, "c": 0.5, "kind": "x"}


def table(rows=12):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.integers(-2, 4, (rows, 3)).astype(float), columns=list("abc"))
    return frame.assign(kind=pd.Categorical(rng.choice(list("xyz"), rows)))


def by_every_order(formula, frame, reference):
    """The definition: the mean, over all orders of entry, of what each column adds."""
    effects = pd.DataFrame(0.0, index=frame.index, columns=list(formula.columns))
    orders = list(itertools.permutations(formula.columns))
    for order in orders:
        cells = {name: [reference[name]] * len(frame) for name in order}
        before = formula.evaluate(cells)
        for name in order:
            cells[name] = frame[name]
            after = formula.evaluate(cells)
            effects[name] += (after - before) / len(orders)
            before = after
    return effects


expressions = st.recursive(
    st.sampled_from(["a", "b", "c", '(kind = "y")', "2", "0.5"]),
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*/>"), inner),
        st.builds("{}({})".format, st.sampled_from(["sin", "abs", "-"]), inner),
        st.builds("max({}, {})".format, inner, inner),
    ),
    max_leaves=8,
)


@settings(max_examples=40)
@given(expressions)
def test_contributions_are_shapley_values(text):
    formula, frame = Formula.parse(f"a + {text}"), table()
    expected = by_every_order(formula, frame, REFERENCE)
    np.testing.assert_allclose(explain.contributions(formula, frame, REFERENCE), expected, atol=1e-9)


def test_fills_caps_and_guards_take_part():
    formula = Formula.parse(
        '1 + 3 * a / b - 2 * missing(a) + (b + c) * (kind = "y") '
        'where a: blank is 2, held to 0..3; b + c: held to 0..2; kind: blank is "y"'
    )
    frame = table(30)
    frame.loc[::3, ["a", "kind"]] = np.nan
    assert (frame.b == 0).any()
    expected = by_every_order(formula, frame, REFERENCE)
    np.testing.assert_allclose(explain.contributions(formula, frame, REFERENCE), expected, atol=1e-12)


@pytest.mark.parametrize("text", ["exp(1 + a * b - c)", "1 + a * b - c where score: held to 0..1"])
def test_contributions_add_up_to_the_sum_before_exp_and_the_cap(text):
    frame = table()
    total = explain.contributions(Formula.parse(text), frame, REFERENCE).sum(axis=1)
    np.testing.assert_allclose(total, frame.a * frame.b - frame.c - 1.5, atol=1e-12)


def test_a_term_of_many_columns_still_adds_up_and_splits_pairs_exactly():
    names = [f"v{i}" for i in range(14)]
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (5, 14)), columns=names)
    formula = Formula.parse(f"abs(v0 * v1 + {' + '.join(names[2:])})")
    effects = explain.contributions(formula, frame, dict.fromkeys(names, 0.0))
    np.testing.assert_allclose(effects.sum(axis=1), formula(frame))
    np.testing.assert_allclose(effects.v0, frame.v0 * frame.v1 / 2)


def test_undefined_mixtures_add_up_and_blank_scores_have_no_reasons():
    frame = pd.DataFrame({"a": [9.0, 1.0], "b": [5.0, 3.0], "c": [0.0, 0.0]})
    effects = explain.contributions(Formula.parse("sqrt(a - b) + c"), frame, {"a": 2.0, "b": 1.0, "c": 0.0})
    assert effects.iloc[0].sum() == pytest.approx(1)
    assert effects.iloc[1].isna().all()


def test_a_row_has_the_same_contributions_alone_as_in_a_batch():
    formula, frame = Formula.parse('a * b / c * (kind = "x")'), table(40_000)
    whole = explain.contributions(formula, frame, REFERENCE)
    pd.testing.assert_frame_equal(
        explain.contributions(formula, frame.tail(1), REFERENCE), whole.tail(1), check_exact=True
    )


def test_reasons_name_the_largest_moves_from_the_typical_row():
    frame = pd.DataFrame(
        {
            "a": [1.0, 2.0, 9.0],
            "kind": pd.Categorical(["y", "x", "x"]),
            "seen": pd.to_datetime(["2024-01-01", "2024-01-11", "2024-01-14"]),
        },
        index=[7, 8, 9],
    )
    formula = Formula.parse('a + 5 * (kind = "y") - seen where seen: days since 2024-01-01')
    columns = {"a": Column("number"), "kind": Column("category", ("x", "y")), "seen": Column("date")}
    model = Model(formula, columns, training=summarize(frame, [formula]))
    reasons = explain.reasons(model, frame, 2)
    assert reasons.loc[7].tolist() == ["seen", 10, "kind", 5]
    assert reasons.loc[8].isna().all()
    assert reasons.loc[9].tolist() == ["a", 7, "seen", -3]
    assert explain.describe_reference(model).endswith('row, -8. That row has a = 2, kind = "x", seen = 2024-01-11.')
    assert explain.reasons(model, frame.iloc[:0], 9).shape == (0, 6)


def test_reasons_need_a_fitted_model():
    with pytest.raises(GenmodelError, match="never fitted"):
        explain.reasons(Model(Formula.parse("a"), {"a": Column("number")}), table())
