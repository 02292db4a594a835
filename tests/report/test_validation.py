"""What a validator reads: the lines, their errors and rows, observed rates, and how the model was made."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from markupsafe import Markup

import genmodel
from genmodel.report import constants, html
from genmodel.report.observed import in_order
from genmodel.report.terminal import text

BANDS = ["low", "seldom", "mid", "high"]


@pytest.fixture(scope="module")
def loans():
    rng, count = np.random.default_rng(10), 2400
    frame = pd.DataFrame(
        {
            "income": np.where(rng.random(count) < 0.1, np.nan, rng.uniform(10, 200, count)),
            "band": rng.choice(["low", "mid", "high"], count),
            "town": rng.choice(["Ayr", "Bath"], count),
            "age": rng.integers(18, 80, count),
        }
    )
    odds = 1 - 0.02 * frame.income.fillna(20).clip(upper=120) + (frame.band == "high") - 0.5 * (frame.band == "low")
    odds += 0.9 * (frame.town == "Ayr") - 0.02 * frame.age
    frame["status"] = np.where(rng.logistic(size=count) < odds, "bad", "good")
    frame.loc[:59, "town"] = [f"private-{row // 3}" for row in range(60)]
    frame.loc[:4, ["band", "status"]] = "seldom", "bad"
    return frame


@pytest.fixture(scope="module")
def result(loans):
    options = {"ordered": {"band": BANDS}, "decreasing": ["income"], "ban": ["age"], "seed": 10, "n_jobs": 1}
    fitted = genmodel.fit(loans, "status", positive="bad", style="additive", **options)
    return replace(fitted, resample=lambda: pd.Series({"income": 0.9, "band": 0.7, "town": 0.6}))


@pytest.fixture(scope="module")
def page(result):
    return Markup(html.page(result.report)).striptags()


def test_the_terminal_and_the_page_say_each_line(result, page):
    lines, shown = result.report.lines, text(result)
    assert set(lines["columns"]) == {"income", "band", "town"}
    for line in lines.itertuples():
        assert "chance of status = bad" in line.sentence
        assert f"{line.importance:.0%}  {line.sentence}" in shown
        assert f"importance {line.importance:.0%} {line.sentence}" in page
    assert shown.count("Sizes are in log-odds") == 1
    assert [line["sentence"] for line in result.to_dict()["lines"]] == lines["sentence"].tolist()


def test_stability_is_in_the_page_and_otherwise_only_on_request(result, page):
    assert "income found in 90% of resamples" in page
    unasked = replace(result, resample=pytest.fail)
    assert "resamples that find" not in text(unasked)
    assert re.search(r"\(90%\)  The chance .* income", text(replace(result, options={"stability": True})))


def test_a_weight_has_its_error_and_its_rows(result, page):
    term, blank = "missing(income)", result.fitted.frame["income"].isna()
    cells = " ".join(constants.cells(result.constants).loc[term])
    assert f"{term}{cells}{blank.sum()}{result.fitted.target[blank].mean():.1%}".replace(" ", "") in page.replace(
        " ", ""
    )
    assert constants.by_line(result.constants)["income"] in text(result)


def test_the_page_records_how_the_model_was_made(result, page):
    assert len(result.fingerprint) == 64
    for part in (result.fingerprint, "style: additive", "Never rises withincome", "Bannedage", "low, (rare), mid"):
        assert part in page


def test_no_rare_level_is_readable(result):
    assert "private" not in html.page(result.report) + text(result, result.report)


def test_observed_rates_are_those_of_the_judged_rows(result):
    judged = result.judged.frame.assign(y=result.judged.target, p=result.contenders["formula"].predictions)
    bands = result.report.observed("band").set_index("value").drop("(others)", errors="ignore")
    assert list(bands.index) == ["low", "mid", "high"]
    np.testing.assert_allclose(
        bands[["actual", "predicted"]], judged.groupby("band")[["y", "p"]].mean().loc[bands.index]
    )
    incomes, blank = result.report.observed("income"), judged.income.isna()
    assert incomes.iloc[-1][["rows", "actual"]].tolist() == pytest.approx([blank.sum(), judged.y[blank].mean()])
    assert incomes["share"] @ incomes["actual"] == pytest.approx(judged.y.mean())


def test_levels_without_a_declared_order_sort_by_their_numbers():
    assert in_order(["10-14", "b", "5-9", "A", "100+"]) == ["5-9", "10-14", "100+", "A", "b"]


def test_the_comparison_is_against_the_baseline_of_the_verdict(result):
    other = replace(result, judgement=replace(result.judgement, against="lasso"))
    assert "less lasso's" in text(other)
    assert [line.get_label() for line in other.report.plot("gains").axes[0].lines[:2]] == ["formula", "lasso"]


def test_a_score_that_runs_backwards_is_not_called_a_chance(loans):
    typed = genmodel.compare(loans.head(300)[["age", "status"]], "status", "2 * age", positive="bad")
    assert typed.report.lines["sentence"][0].startswith("The score rises with age")


def test_explain_shows_the_fronts_formulas_in_two_screens(result):
    shown = text(result, result.report)
    assert re.search(rf"additive .*  {re.escape(result.model.front[0].formula.expression)}\n", shown)
    assert shown.count("\n") < 100


def test_named_constants_chi_squared_and_changes(result):
    figures = pd.DataFrame(
        [(212.68374, 6.947, 197.2, 228.16, ""), (0.064, np.nan, np.nan, np.nan, "")],
        ["Vm", "K"],
        ["value", "standard_error", "low", "high", "line"],
    )
    before = pd.DataFrame({"old": [0.3, -2], "new": [np.nan, -1]}, ["age", "intercept"])
    changed = replace(
        result, constants=figures, chi_squared=1.234, before=before, changes=("Dropped age.",), problems=("K is lost.",)
    )
    page = Markup(html.page(changed.report).replace("</t", " </t")).striptags()
    for shown in (" ".join(text(changed).split()), page):
        for part in ("Vm 212.684 6.9 197.2 to 228.2", "K 0.064 not determined", "freedom: 1.23", "K is lost."):
            assert part in shown
        assert "age 0.3 - taken out intercept -2 -1 +50.0%" in shown
        assert "Dropped age." in shown
