"""`fit` and `compare`: which rows are judged, under each design, and what the verdict says."""

import numpy as np
import pandas as pd
import pytest

import genmodel
from experiments.accuracy.verdicts import judge_null
from genmodel import GenmodelError, measure
from genmodel.workflow import method

QUICK = {"effort": 0.02, "n_jobs": 1}
TRUTH = "2 * a * b + c - 2"


def customers(count=2000, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(count, 3)), columns=list("abc"))
    return frame.assign(y=1 * (random.random(count) < measure.logistic(genmodel.Formula.parse(TRUTH)(frame))))


def compare(frame, formula=TRUTH, **settings):
    return genmodel.compare(frame, "y", formula, **settings)


@pytest.fixture(scope="module")
def result():
    return genmodel.fit(customers(), "y", effort=0.1, cost=1, value=4)


@pytest.fixture
def searches(monkeypatch):
    """The rows and options of each search."""
    calls, evolve = [], method.search
    monkeypatch.setattr(method, "search", lambda *given: calls.append(given[:2]) or evolve(*given))
    return calls


def test_an_interaction_beats_ridge_on_held_out_rows(result):
    assert (result.verdict, result.design, len(result.judged)) == ("better", "holdout", 600)
    assert result.judged.frame.index.intersection(result.training.frame.index).empty
    assert list(result.comparison.index) == [
        *("formula", "logistic regression", "ridge", "lasso", "best column", "additive", "boosted trees")
    ]
    assert result.differences.loc[("ridge", "log_loss"), "difference_high"] < 0


def test_the_saved_model_and_its_baseline_are_the_ones_judged(result, tmp_path):
    result.model.save(tmp_path / "model.json")
    model, rows = genmodel.load(tmp_path / "model.json"), result.judged
    for name, each in (("formula", model), ("ridge", model.pick("baseline"))):
        assert measure.auc(rows.target, each.score(rows.frame)) == result.comparison.at[name, "auc"]
        assert measure.log_loss(rows.target, each.probability(rows.frame)) == pytest.approx(
            result.comparison.at[name, "log_loss"]
        )


def test_listed_figures_can_be_recomputed(result):
    rows = result.training
    for version in result.model.front:
        assert version.measures["gini"] == measure.gini(rows.target, version.formula(rows.frame))


def test_the_printed_cutoff_makes_the_printed_profit(result):
    cutoff = float(str(result).split("scoring ")[1].split()[0])
    taken = result.judged.target[result.model.score(result.judged.frame) >= cutoff]
    assert 4 * taken.sum() - len(taken) == result.payoff.profit > 0


def test_held_out_rows_have_no_say_in_any_model(result):
    frame = customers()
    frame.loc[result.judged.frame.index, list("abc")] *= -3
    other = genmodel.fit(frame, "y", effort=0.1)
    assert [each.formula for each in other.contenders.values()] == [each.formula for each in result.contenders.values()]


def test_a_smaller_version_or_the_baseline_can_be_picked(result):
    small = genmodel.fit(customers(), "y", effort=0.1, pick=result.formula.size - 1)
    assert small.formula == [v.formula for v in result.model.front if v.formula.size < result.formula.size][-1]
    assert small.comparison.at["formula", "size"] == small.formula.size
    plain = genmodel.fit(customers(), "y", effort=0.1, pick="baseline")
    assert plain.formula == result.model.baseline.formula
    assert plain.deciles["lift"].iloc[0] == pytest.approx(result.comparison.at["ridge", "lift"])


def test_monotone_columns_and_a_start_reach_the_search(searches):
    fitted = genmodel.fit(customers(), "y", increasing="a", decreasing=["c"], start="b * b", **QUICK)
    assert searches[0][1].start == genmodel.Formula.parse("b * b")
    grid = customers(50)
    assert (fitted.formula(grid.assign(a=grid["a"] + 1, c=grid["c"] - 1)) >= fitted.formula(grid)).all()


def test_a_small_file_is_cross_validated_within_its_time(searches):
    fitted = genmodel.fit(customers(300), "y", max_time=0.3)
    assert [len(rows) for rows, _ in searches] == [300, 240, 240, 240, 240, 240]
    assert sum(options.max_time for _, options in searches) == pytest.approx(0.3)
    assert (fitted.design, len(fitted.judged)) == ("cross-validation", 300)
    assert "the method was judged" in str(fitted)


@pytest.mark.parametrize("seed", [43, 46, 57])
def test_noise_and_linear_truths_are_not_called_better(seed):
    assert judge_null(seed, effort=0.02)["verdict"] in ("no clear difference", "worse")


@pytest.mark.parametrize("name", ["magic", "kin8nm"])
def test_curved_tables_are_called_better(shared, name):
    assert genmodel.fit(shared / "suite" / f"{name}.csv.gz", "target", effort=0.1).verdict == "better"


def test_the_other_verdicts():
    frame = customers()
    assert compare(frame, "c").verdict == "no clear difference"
    backwards = compare(frame, "-c")
    assert backwards.verdict == "worse"
    assert "reverse" in backwards.notes[-1]
    assert compare(frame.head(40)).verdict == "too little data"
    few = frame.drop(frame.index[frame["y"] == 1][6:])
    assert "10 rows with each outcome, and has 6" in compare(few).judgement.sentence


@pytest.mark.parametrize(
    ("objective", "deciding"),
    [
        *((name, name) for name in ("auc", "lift", "spearman", "mse")),
        (genmodel.Objective(lambda y, scores, weights: -measure.auc(y, scores), maximize=False), "objective"),
    ],
)
def test_the_objective_decides(objective, deciding):
    judgement = compare(customers(), objective=objective).judgement
    assert (judgement.verdict, judgement.measure) == ("better", deciding)


def test_a_loss_making_list_is_judged_by_its_top_mean():
    frame = customers()
    judged = compare(frame.assign(y=5 * frame["y"] - 3 + frame["c"] / 10), objective="lift", keep=list("abc"))
    assert (judged.verdict, judged.judgement.measure) == ("better", "top_mean")
    assert judged.to_dict()["comparison"]["formula"]["lift"] is None


def test_blank_scores_rank_last_and_are_counted():
    judged = compare(customers(), "log(c)")
    assert f"{(judged.judged.frame['c'] < 0).sum()} of the 600 judged rows have a blank score" in judged.notes[0]
    assert judged.comparison.notna().all(axis=None)


def test_repeated_customers_are_judged_as_without_the_repeats():
    frame = customers()
    once = compare(frame)
    thrice = compare(frame.assign(key=[f"c{i}" for i in frame.index]).loc[frame.index.repeat(3)], group="key")
    columns = ["auc", "auc_low", "auc_high"]
    np.testing.assert_allclose(thrice.comparison.loc["formula", columns], once.comparison.loc["formula", columns], 1e-3)
    np.testing.assert_allclose(thrice.comparison["auc"], once.comparison["auc"], atol=0.04)
    assert not set(thrice.training.groups) & set(thrice.judged.groups)


def test_the_search_is_given_the_weights_and_groups(searches):
    frame = customers(3200).assign(w=np.arange(3200) % 3 + 1, key=np.arange(3200) // 2)
    genmodel.fit(frame, "y", weight="w", group="key", **QUICK)
    [(rows, _)] = searches
    assert list(rows.frame) == list("abc")
    assert (rows.weights == frame["w"][rows.frame.index]).all()
    assert (rows.groups == frame["key"][rows.frame.index]).all()


def test_integer_weights_are_judged_as_repeated_rows():
    frame, test = (customers(600, seed).assign(w=np.arange(600) % 4) for seed in (0, 1))
    weighted = compare(frame, weight="w", test=test)
    repeated = compare(frame.loc[frame.index.repeat(frame["w"])], drop="w", test=test.loc[test.index.repeat(test["w"])])
    cells = ["formula", "logistic regression"], ["auc", "ks", "lift", "log_loss"]
    np.testing.assert_allclose(weighted.comparison.loc[cells], repeated.comparison.loc[cells], 1e-4)
    np.testing.assert_allclose(*(each.deciles[["rows", "events", "captured"]] for each in (weighted, repeated)))


@pytest.mark.parametrize(
    "spell", [lambda day: day, lambda day: day.year * 100 + day.month, "{0.year}Q{0.quarter}".format]
)
def test_the_latest_rows_are_judged(spell):
    days = pd.Timestamp("2022-01-01") + pd.to_timedelta(np.random.default_rng(0).integers(0, 900, 1000), "D")
    judged = compare(customers(1000).assign(when=days.map(spell)), time="when")
    assert days[judged.training.frame.index].max() < days[judged.judged.frame.index].min()
    assert 250 < len(judged.judged) < 350


def test_a_customer_seen_in_both_periods_goes_to_one_side():
    panel = customers().assign(month=np.arange(2000) % 10, key=np.arange(2000) // 10)
    judged = compare(panel, time="month", group="key")
    assert (len(judged.training), len(judged.judged)) == (140 * 7, 60 * 3)
    assert not set(judged.training.groups) & set(judged.judged.groups)


def test_oversampled_events_are_put_back_at_their_rate():
    whole = customers(30_000)
    events = whole[whole["y"] == 1]
    balanced = pd.concat([events, whole[whole["y"] == 0].head(len(events))]).sample(frac=1, random_state=0)
    full, sampled = (
        compare(frame, cost=1, value=3, population_rate=rate)
        for frame, rate in ((whole, None), (balanced, whole["y"].mean()))
    )
    for pick in (lambda model: model, lambda model: model.pick("baseline")):
        assert np.abs(pick(full.model).probability(whole) - pick(sampled.model).probability(whole)).mean() < 0.015
    np.testing.assert_allclose(sampled.deciles["rate"], full.deciles["rate"], atol=0.04)
    assert sampled.payoff.depth == pytest.approx(full.payoff.depth, abs=0.05)


def test_a_very_low_rate_takes_no_evidence_from_the_search():
    fitted = genmodel.fit(customers(), "y", population_rate=0.0005, effort=0.1)
    assert fitted.verdict == "better"
    for version in fitted.model.front:
        tolerance = 0.01 if version.formula == fitted.formula else 0.1  # another style is fitted on part of the rows
        chances = measure.logistic(version.formula(fitted.training.frame))
        assert np.average(chances, weights=fitted.training.weights) == pytest.approx(0.0005, rel=tolerance)


def test_a_leak_stops_the_fit_unless_it_is_kept():
    frame = customers()
    frame["gift"] = frame["y"] * (frame["a"].abs() + 1)
    with pytest.raises(GenmodelError, match="gift"):
        genmodel.fit(frame, "y", **QUICK)
    assert "gift" in genmodel.fit(frame, "y", keep="gift", **QUICK).formula.columns


def test_a_row_counter_is_left_out_and_an_amount_is_not():
    frame = customers().sort_values("y").assign(row=np.arange(2000))
    judged = compare(frame)
    assert "row (a row counter)" in str(judged)
    assert list(judged.training.frame) == list("abc")


def test_awkward_names_fit_and_stay_distinct():
    names = ["N", "S", "E", "I", "lambda", "max", "rate %", "rate_%", "2nd loan", "select", 'it\'s "x"', "größe"]
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1600, 13)), columns=[*names, "y"])
    fitted = genmodel.fit(frame.assign(y=frame.sum(axis=1)), "y", effort=0.1)
    assert set(fitted.formula.columns) == set(fitted.model.baseline.formula.columns) == set(names)
    assert genmodel.Formula.parse(fitted.to_dict()["formula"]) == fitted.formula


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        ({"y": 1}, {}, "nothing to rank"),
        ({}, {"efort": 2}, "unknown setting 'efort'"),
        ({}, {"drop": list("abc")}, "no column to predict"),
        ({}, {"drop": "y"}, "cannot be dropped"),
        ({}, {"weight": "a"}, "blank or negative"),
        ({}, {"weight": "y"}, "both the target and the weight"),
        ({"w": "heavy"}, {"weight": "w"}, "must be numbers"),
        ({"t": 5}, {"time": "t"}, "same time"),
        ({"t": "spring"}, {"time": "t"}, "must hold dates"),
        ({}, {"time": "a", "test": "later.csv"}, "not both"),
        ({}, {"population_rate": 2}, "between 0 and 1"),
        ({}, {"cost": 1}, "needs a value"),
        ({}, {"value": 1}, "needs a cost"),
        ({}, {"increasing": "d"}, "no column"),
        ({}, {"start": "y + a"}, "is the target"),
        ({}, {"pick": "small"}, "pick is a size"),
    ],
)
def test_bad_input_is_refused_before_the_search(searches, changes, settings, message):
    with pytest.raises(GenmodelError, match=message):
        genmodel.fit(customers(200).assign(**changes), "y", **settings)
    assert not searches
