"""The Gram-matrix solvers against scikit-learn and textbook formulas."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import linear_model

from genmodel import Formula, measure, table
from genmodel.baselines import linear, single
from genmodel.baselines.boosted import Boosted
from genmodel.baselines.design import Design
from genmodel.baselines.solver import Lasso, Ridge
from genmodel.table.rows import Rows
from genmodel.workflow.training import calibrate


def rows_of(count=400, width=5, binary=True, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(count, width))).add_prefix("x")
    link = (frame["x0"] - 2 * frame["x1"]).to_numpy()
    target = 1.0 * (random.random(count) < measure.logistic(link)) if binary else link + random.normal(size=count)
    return Rows(frame, target, binary)


def test_the_published_logistic_regression():
    frame = pd.read_csv(Path(__file__).parents[2] / "data" / "phat.csv").astype(float)
    fitted = linear.regress(Rows(frame[["AGE", "PERCENT_FAT"]], frame["MALE"].to_numpy(), True))
    assert fitted.coefficients["coefficient"].tolist() == pytest.approx([11.09135, 0.00940161, -4.939337], rel=1e-6)


def test_least_squares_errors_and_f_test():
    rows = rows_of(width=2, binary=False)
    fitted = linear.regress(Rows(rows.frame[["x0"]] * 50 + 1000, rows.target, False))
    line = stats.linregress(rows.frame["x0"] * 50 + 1000, rows.target)
    assert fitted.coefficients["coefficient"].tolist() == pytest.approx([line.intercept, line.slope])
    assert fitted.coefficients["standard_error"].tolist() == pytest.approx([line.intercept_stderr, line.stderr])
    assert (fitted.statistic, fitted.degrees) == (pytest.approx((line.slope / line.stderr) ** 2), (1, 398))
    assert np.log(fitted.p_value) == pytest.approx(np.log(line.pvalue))


def test_logistic_errors_and_likelihood_ratio():
    rows = rows_of()
    fitted = linear.regress(rows)
    x = np.c_[np.ones(400), rows.frame]
    chance = measure.logistic(x @ fitted.coefficients["coefficient"].to_numpy())
    errors = np.sqrt(np.linalg.inv(x.T * chance * (1 - chance) @ x).diagonal())
    gain = measure.log_loss(rows.target, np.full(400, rows.target.mean())) - measure.log_loss(rows.target, chance)
    assert fitted.coefficients["standard_error"].tolist() == pytest.approx(errors)
    assert fitted.statistic == pytest.approx(2 * 400 * gain)


@pytest.mark.parametrize("binary", [False, True])
def test_repeats_in_a_group_change_neither_coefficients_nor_errors(binary):
    rows = rows_of(binary=binary)
    grouped = Rows(rows.frame, rows.target, binary, groups=np.arange(400))
    once, thrice = linear.regress(grouped), linear.regress(grouped.take(np.arange(400).repeat(3)))
    np.testing.assert_allclose(once.coefficients, thrice.coefficients, rtol=1e-5, atol=1e-12)
    plain = linear.regress(rows).coefficients
    assert once.coefficients["standard_error"].tolist() == pytest.approx(plain["standard_error"].tolist(), rel=0.2)


@pytest.mark.parametrize(
    ("binary", "penalty", "reference"),
    [
        (False, Ridge(30), linear_model.Ridge(30)),
        (False, Lasso(30), linear_model.Lasso(30 / 400, tol=1e-10)),
        (True, Ridge(30), linear_model.LogisticRegression(alpha=30, tol=1e-10)),
    ],
)
def test_penalised_fits_match_the_library(binary, penalty, reference):
    rows = rows_of(binary=binary)
    problem = Design(Rows(rows.frame, rows.target, binary, 1.0 + np.arange(400) % 3), rows.frame).problem
    reference.fit(problem.matrix[1:].T, problem.target, sample_weight=problem.weights)
    assert problem.fit(penalty) == pytest.approx(np.append(reference.intercept_, reference.coef_), abs=1e-3)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("width", [80, 520])
def test_cross_validation_shrinks_a_wide_fit(binary, width):
    rows = rows_of(2300, width, binary)
    seen, unseen = rows.take(np.arange(300)), rows.take(np.arange(300, 2300))
    design = Design(seen, seen.frame)
    ridge = linear.ridge(design)
    betas = linear.lasso(design, ridge), ridge, design.problem.fit(Ridge(0.01))
    loss, link = (measure.log_loss, measure.logistic) if binary else (measure.mse, np.asarray)
    losses = [loss(unseen.target, link(design.formula(beta).evaluate(unseen.frame))) for beta in betas]
    assert losses == sorted(losses)
    assert np.count_nonzero(betas[0]) < width / 2


def test_awkward_columns_give_a_finite_formula_that_parses_back():
    rows = rows_of()
    x = rows.frame
    raw = x.assign(
        twin=x["x0"] * 2,
        huge=x["x2"] ** 2 * 1e200,
        holes=x["x3"].where(x["x4"] > -1),
        kind=pd.Series(list("abc")).take(np.arange(400) % 3).mask(x["x4"].to_numpy() < -1).to_numpy(),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(400) % 90, "D"),
        flat=7.0,
    )
    rows = Rows(table.read(raw).frame, rows.target, True)
    fitted = linear.regress(rows)
    assert {"x0", "huge", "missing(holes)", "day"} <= set(fitted.coefficients.index)
    assert not {"twin", "flat", "missing(kind)"} & set(fitted.coefficients.index)
    assert Formula.parse(str(fitted.formula)) == fitted.formula
    assert np.isfinite(fitted.formula.evaluate(rows.frame.reindex([0, -1]))).all()
    assert measure.gini(rows.target, Boosted(rows, list(rows.frame), 0).score(rows.frame)) > 0.7


def test_the_best_column_may_be_reversed_or_blank_but_not_many_levelled():
    rows = rows_of(1000)
    frame = rows.frame.assign(code=pd.Categorical((np.arange(1000) // 2).astype(str)))
    assert single.powers(Rows(frame, rows.target, True), 0).index[0] == "x1"
    assert single.best_column(rows, "x1", 0).expression == "-x1"
    rows = Rows(frame.assign(x4=frame["x4"].where(rows.target == 0)), rows.target, True)
    assert single.powers(rows, 0).index[0] == "x4"
    assert measure.gini(rows.target, single.best_column(rows, "x4", 0).evaluate(rows.frame)) > 0.99


def test_a_sample_keeps_rare_events_and_their_rate():
    rows = Rows(pd.DataFrame({"x": np.zeros(10_000)}), 1.0 * (np.arange(10_000) % 200 == 0), True)
    sample = rows.sample(500, 0)
    assert (len(sample), sample.target.sum()) == (500, 50)
    assert np.average(sample.target, weights=sample.weights) == pytest.approx(0.005)


def test_calibration_recovers_the_line_and_survives_an_outlier():
    rows = rows_of(5000)
    scores = (rows.frame["x0"] - 2 * rows.frame["x1"]).to_numpy() * 100 + 700
    line = calibrate(scores, rows)
    assert (line.intercept, line.slope) == pytest.approx((-7, 0.01), rel=0.1)
    scores[rows.target.argmin()] = 1e12
    assert calibrate(scores, rows).slope > 0


def test_no_level_of_a_few_rows_is_named():
    levels = ["north"] * 200 + ["south"] * 140 + [f"person{i // 3}@example.com" for i in range(60)]
    target = np.repeat([0.0, 1, 5], [200, 140, 60])
    frame = pd.DataFrame({"who": pd.Categorical(levels), "only": pd.Categorical((np.arange(400) // 4).astype(str))})
    formula = linear.regress(Rows(frame, target, False)).formula
    assert "@" not in str(formula) and formula.columns == ("who",)
    assert formula(frame) == pytest.approx(target, abs=1e-4)  # together, the rare levels still have their own mean


def test_the_baselines_get_the_rare_levels_that_their_rival_names():
    rows = Rows(pd.DataFrame({"shop": pd.Categorical(np.repeat(list("abcdefghij"), 3))}), np.arange(30.0), False)
    design = Design(rows, ["shop"], rival=Formula.parse('shop in ("b", "j", "unknown")'))
    assert [Formula(term).expression for term in design.terms] == ['shop = "b"', 'shop = "j"']


def test_a_category_that_is_only_tested_for_blanks():
    frame = pd.DataFrame({"extra": pd.Categorical(["shed"] * 20 + [None] * 380)})
    formula = linear.regress(Rows(frame, np.repeat([3.0, 1], [20, 380]), False)).formula
    assert formula(frame)[[0, -1]] == pytest.approx([3, 1])
