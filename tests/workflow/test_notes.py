"""What `fit` and `compare` say of codes, leaks and typed formulas, and what they keep to themselves."""

import numpy as np
import pandas as pd
import pytest

import genmodel
from genmodel import GenmodelError, measure
from genmodel.report import html
from genmodel.report.terminal import text
from genmodel.table import ReadOptions


@pytest.fixture
def frame():
    random = np.random.default_rng(10)
    frame = pd.DataFrame({"x": random.uniform(1, 9, 1600), "z": random.integers(0, 40, 1600)})
    return frame.assign(y=2 * frame["x"] + random.normal(size=1600))


def test_a_typed_formula_is_shown_with_its_own_error_and_its_rescaling(frame):
    result = genmodel.compare(frame, "y", "2000 * x")
    own = measure.r2(result.judged.target, 2000 * result.judged.frame["x"])
    assert result.comparison.at["as typed", "r2"] == pytest.approx(own)
    assert f"{result.model.calibration.slope:.6g} * score" in str(result)
    assert f"  {result.comparison.at['ridge', 'r2']:.3f}  " in str(result)  # the huge error costs the others no digit


def test_a_typed_level_finds_the_tables_spelling(frame):
    result = genmodel.compare(
        frame.assign(big=np.where(frame["x"] > 4 + frame["z"] / 20, "Y", "N")), "y", 'big = "yes"'
    )
    assert result.comparison.at["formula", "gini"] > 0.5


def test_found_and_declared_codes_are_named(frame):
    coded = frame.assign(x=frame["x"].mask(frame.index % 10 == 0, -999))
    result = genmodel.compare(coded, "y", "x", reading=ReadOptions(code="z=7"))
    assert result.training.codes == {"z": (7,)}
    [note] = [note for note in result.notes if "codes" in note]
    assert f"-999 in 'x' ({(result.training.frame['x'] == -999).sum()} rows)" in note
    assert "7 in 'z'" in note


def test_a_typo_in_the_target_stops_the_fit_unless_it_is_kept(frame):
    frame.loc[3, "y"] = 999_999
    with pytest.raises(GenmodelError, match="999999"):
        genmodel.fit(frame, "y")
    kept = genmodel.compare(frame, "y", "x", keep="y")
    assert max(kept.training.target.max(), kept.judged.target.max()) == 999_999
    assert kept.model.roles.target_as_is


def test_a_near_perfect_rule_is_named_as_a_leak(frame):
    def leaks(table, formula, **settings):
        return [note for note in genmodel.compare(table, "y", formula, **settings).notes if "leak" in note]

    event = frame["z"] < 10
    bills = pd.DataFrame({"billed": 100 * frame["x"], "paid": 100 * frame["x"] - 20 * event, "y": event})
    assert "'billed' with 'paid'" in leaks(bills, "billed")[0]  # though this formula misses it
    assert not leaks(bills, "billed > paid", keep="paid")
    assert "'x', 'z'" in leaks(frame.assign(y=frame["x"] * frame["z"] > 90), "x * z")[0]
    assert not leaks(frame.assign(y=frame["y"] > 10), "x")


def test_no_rare_level_is_shown_unless_the_formula_names_it(frame):
    mails = np.where(frame.index % 2, "common", [f"person{i // 6}@example.com" for i in frame.index])
    result = genmodel.compare(frame.assign(mail=mails), "y", 'x + 0.01 * (mail = "person7@example.com")')
    shown = text(result, result.report) + html.page(result.report) + result.model.to_json()
    assert "(rare)" in shown
    assert {mail for mail in mails if mail in shown} == {"common", "person7@example.com"}
