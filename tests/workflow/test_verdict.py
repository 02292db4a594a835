import numpy as np
import pandas as pd
import pytest

import genmodel
from genmodel.evolve.options import Options
from genmodel.report.result import Contender
from genmodel.table.rows import Rows
from genmodel.workflow.figures import Figures
from genmodel.workflow.splits import Split
from genmodel.workflow.verdict import judgement

RANDOM = np.random.default_rng(10)
X = RANDOM.uniform(0, 4, 600)
Y = np.exp(X) + RANDOM.normal(0, 0.2, 600)
LINE = np.polyval(np.polyfit(X, Y, 1), X)


def figures_of(formula, baseline, target=Y, options=None, **fields):
    rows = Rows(pd.DataFrame({"x": X}), target, **{"binary": False} | fields)
    answers = {"formula": formula, "ridge": baseline, "additive": formula}
    contenders = {name: Contender(values, values, 5) for name, values in answers.items()}
    return Figures(Split("holdout", rows, rows), options or Options(), contenders)


def test_the_error_decides_between_two_that_rank_alike():
    found = judgement(figures_of(np.exp(X), LINE), "ridge")
    assert (found.verdict, found.measure, found.additive.verdict) == ("better", "r2", "no clear difference")
    assert found.difference == pytest.approx(genmodel.measure.r2(Y, np.exp(X)) - genmodel.measure.r2(Y, LINE))
    assert "No clear difference from the additive model" in found.sentence
    assert judgement(figures_of(LINE, np.exp(X)), "ridge").verdict == "worse"


def test_an_objective_that_was_asked_for_decides_alone():
    assert judgement(figures_of(np.exp(X), LINE, options=Options("gini")), "ridge").verdict == "no clear difference"


def test_a_slightly_smaller_error_does_not_count():
    noisy = Y + np.resize([5, -5], 600)
    figures = figures_of(np.exp(X), np.exp(X) + 1.3, noisy)
    assert figures.lead("formula", "ridge", "r2")[1] > 0
    assert judgement(figures, "ridge").verdict == "no clear difference"


def test_rank_against_error_is_no_clear_difference():
    found = judgement(figures_of(np.exp(X) + 12, np.exp(X) + np.resize([4, -4], 600)), "ridge")
    assert found.verdict == "no clear difference"
    assert "better in Gini" in found.sentence
    assert "worse in R²" in found.sentence


def test_a_log_link_is_judged_by_its_deviance():
    counts = np.random.default_rng(11).poisson(np.exp(X)).astype(float)
    found = judgement(figures_of(np.exp(X), np.exp(X) * 1.5, counts, family="poisson"), "ridge")
    assert (found.verdict, found.measure) == ("better", "deviance")
    assert found.high < 0


def test_deciles_give_predictions_and_the_share_accepted():
    events = (np.random.default_rng(12).random(600) < X / 4).astype(float)
    table = figures_of(X / 4, X / 4, events, binary=True).deciles("formula")
    for decile in (1, 4, 9):
        row = table.loc[decile]
        below = row["min_score"] > X / 4
        assert (row["accepted"], row["accepted_rate"]) == pytest.approx((below.mean(), events[below].mean()))
    assert table["predicted"].to_numpy() == pytest.approx(np.sort(X / 4)[::-1].reshape(10, -1).mean(axis=1))


def test_a_curve_in_one_column_is_judged_against_the_additive_baseline():
    frame = pd.DataFrame({"x": X, "y": (X - 2) ** 2 + np.random.default_rng(13).normal(0, 0.5, 600)})
    result = genmodel.compare(frame[:300], "y", "(x - 2)^2", test=frame[300:])
    assert (result.judgement.against, result.verdict) == ("additive", "no clear difference")
    assert result.differences.at[("ridge", "gini"), "difference_low"] > 0.3
    assert result.comparison.at["formula", "difference"] == result.judgement.difference


def test_a_rescaled_formula_predicts_no_negative_amount_where_zero_is_a_limit():
    frame = pd.DataFrame({"x": X, "y": np.maximum(Y - 5, 0)})
    result = genmodel.compare(frame[:300], "y", "x", test=frame[300:])
    assert result.model.predict(frame).min() == result.contenders["formula"].predictions.min() == 0
