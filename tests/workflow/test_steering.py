import hashlib
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import optimize

import genmodel
from genmodel.cli import main
from genmodel.workflow.preparation import prepare
from genmodel.workflow.setup import Setup

FORM = "Vm * conc / (K + conc)"
QUICK = {"style": "additive", "effort": 0.05, "n_jobs": 1}


def enzyme(count, seed=10):
    random = np.random.default_rng(seed)
    conc, error = random.uniform(0.02, 1, count), random.uniform(2, 8, count)
    return pd.DataFrame({"conc": conc, "error": error, "rate": 200 * conc / (0.1 + conc) + random.normal(0, error)})


def policies(count, seed=10, slope=0.3):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"power": random.normal(size=count), "noise": random.normal(size=count)})
    frame = frame.assign(zone=random.integers(1, 4, count), years=random.uniform(0.1, 3, count))
    return frame.assign(claims=random.poisson(frame["years"] * np.exp(slope * frame["power"] + 0.4 * frame["zone"])))


def run(*words):
    return CliRunner().invoke(main, words, catch_exceptions=False)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_form_is_judged_on_a_holdout_and_estimated_from_every_row():
    frame = enzyme(1600)
    frame.to_csv("t.csv", index=False)
    done = run(
        "fit",
        "t.csv",
        "--target",
        "rate",
        "--form",
        FORM,
        "--param",
        "Vm",
        "--param",
        "K=1",
        "--sigma",
        "error",
        "--json",
    )
    shown = json.loads(done.stdout)
    best, _ = optimize.curve_fit(
        lambda x, a, b: a * x / (b + x), frame["conc"], frame["rate"], [200, 0.1], frame["error"]
    )
    assert [each["value"] for each in shown["constants"]] == pytest.approx(best, rel=1e-5)
    assert (shown["design"], shown["fitted_rows"], shown["judged_rows"]) == ("holdout", 1600, 480)
    assert shown["chi_squared"] == pytest.approx(1, abs=0.1)
    assert shown["fingerprint"] == hashlib.sha256(Path("t.csv").read_bytes()).hexdigest()
    assert shown["options"] == {"target": "rate", "form": FORM, "params": ["Vm", "K=1"], "sigma": "error"}
    again = genmodel.refit("model.json", enzyme(100, 11), test=enzyme(60, 12))
    assert again.before["old"].to_dict() == pytest.approx(dict(zip(["Vm", "K"], best)), rel=1e-5)
    assert again.chi_squared == pytest.approx(1, abs=0.4)


def test_an_estimator_fits_a_form_and_pickles_no_rows():
    frame, new = enzyme(3000), enzyme(2000, 11)
    fitted = genmodel.FormulaRegressor(form=FORM, params={"Vm": 100, "K": 1}).fit(frame[["conc"]], frame["rate"])
    constants = fitted.constants_
    assert (abs(constants["value"] - [200, 0.1]) < 4 * constants["standard_error"]).all()
    stored = pickle.dumps(fitted)
    assert len(stored) < frame["rate"].to_numpy().nbytes
    pd.testing.assert_frame_equal(pickle.loads(stored).constants_, constants)
    bounds = fitted.model_.interval(new, level=0.9)
    assert new["rate"].between(bounds["low"], bounds["high"]).mean() == pytest.approx(0.9, abs=0.03)


def test_an_estimator_predicts_the_rate_times_the_exposure():
    frame = policies(1000)
    claims = frame.pop("claims")
    fitted = genmodel.FormulaRegressor(exposure="years", ordered={"zone": [1, 2, 3]}, **QUICK).fit(frame, claims)
    assert "years" not in fitted.formula_.columns
    assert fitted.predict(frame).sum() == pytest.approx(claims.sum(), rel=0.01)
    assert fitted.predict(frame.assign(years=2 * frame["years"])) == pytest.approx(2 * fitted.predict(frame))
    assert fitted.constants_["standard_error"].gt(0).all()


def test_refit_remembers_roles_and_kinds_and_spares_its_input():
    settings = {"exposure": "years", "family": "poisson", "ordered": "zone=1,2,3", "drop": "noise"}
    first = genmodel.fit(policies(1600), "claims", **settings, **QUICK)
    assert first.deciles["exposure"].sum() == pytest.approx(first.judged.weights.sum())
    first.model.save("model.json")
    policies(1600, 11, slope=0.6).to_csv("new.csv", index=False)
    shown = json.loads(run("refit", "model.json", "new.csv", "--json").stdout)
    assert (shown["model"], Path("model.json").read_text("utf-8")) == ("model-2.json", first.model.to_json())
    assert shown["left_out"]["noise"] == "not in the model"
    slope = next(each for each in shown["before"] if each["name"] == "power")
    assert (slope["old"], slope["new"]) == pytest.approx((0.3, 0.6), abs=0.05)
    second = genmodel.load("model-2.json")
    assert (second.roles, second.columns["zone"].kind) == (first.model.roles, "category")


def test_refit_takes_terms_out_and_gives_a_new_column_its_fill():
    frame = policies(400).assign(power=lambda rows: rows["power"].mask(rows.index % 9 == 0))
    del frame["noise"]  # a column that is no longer supplied
    model = genmodel.Model.from_formula("1 + 2 * noise + 3 * years")
    result = genmodel.refit(model, frame[:300], target="claims", without="noise", with_="power", test=frame[300:])
    assert set(result.formula.columns) == {"years", "power"}
    assert np.isfinite(result.model.score(frame)).all()
    assert result.before.isna().loc[["noise", "power"]].to_numpy().tolist() == [[False, True], [True, False]]


def test_a_count_of_zeros_and_ones_is_a_rate_under_an_exposure():
    frame = policies(200).assign(claims=lambda rows: rows["claims"] > 3, weight=2.0)
    _, rows, *_ = prepare(frame.astype(float), Setup("claims", exposure="years", weight="weight"))
    assert (rows.binary, rows.exposed) == (False, True)
    assert rows.target * rows.weights == pytest.approx(2 * frame["claims"].to_numpy(float))


@pytest.mark.parametrize("name", ["customer_id", "client"])
def test_a_dropped_key_still_groups_its_rows(name):
    random = np.random.default_rng(10)
    which = random.integers(0, 150, 600)
    frame = pd.DataFrame({name: [f"K{each}" for each in which], "spend": random.normal(size=600)})
    frame = frame.assign(region=which % 3, y=random.normal(size=150)[which])
    frame.to_csv("t.csv", index=False)
    _, rows, *_ = prepare("t.csv", Setup("y", drop=[name]))
    assert (list(rows.frame), rows.units.tolist()) == (["spend", "region"], pd.factorize(which)[0].tolist())


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"params": ["a"]}, "give the form with --form"),
        ({"form": "a * pwer", "params": ["a"]}, "pwer"),
        ({"form": "a * power", "params": ["a"], "lock": "noise"}, "leave out --lock"),
        ({"form": "a * power", "params": ["a"], "stability": True}, "needs an evolved formula"),
        ({"exposure": "power"}, "0 or less"),
        ({"sigma": "power"}, "standard deviation above 0"),
        ({"sigma": "years", "weight": "zone"}, "not both"),
        ({"exposure": "years", "positive": 1}, "is an event"),
        ({"exposure": "years", "lock": "log(years)"}, "is the exposure"),
        ({"ordered": "zone=1,2"}, "leaves out '3'"),
        ({"ban": "colour"}, "colour"),
    ],
)
def test_bad_input_names_its_cause(settings, said):
    with pytest.raises(genmodel.GenmodelError, match=said):
        genmodel.fit(policies(100), "claims", **settings)


def test_a_plan_takes_a_form_and_an_exposure():
    plan = {
        "seeds": 1,
        "data": {"t": {"file": policies(300), "target": "claims", "exposure": "years"}},
        "settings": {"own": {"form": "exp(a + b * power + c * zone)", "params": ["a", "b", "c"]}},
    }
    results = genmodel.experiment(plan, "out", workers=0)
    runs = results.runs.set_index("setting")
    assert runs.at["own", "gini"] == pytest.approx(runs.at["linear", "gini"], abs=0.05)
    assert genmodel.load(results.folder / runs.at["own", "model"]).roles.exposure == "years"
