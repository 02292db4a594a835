import numpy as np
import pandas as pd
import pytest
from scipy import stats

from genmodel import Formula
from genmodel.runner.markdown import markdown
from genmodel.runner.recurrence import pattern, recurrence
from genmodel.runner.summary import ALL, Summary


def runs(values):
    """From an array of data sets by settings by seeds."""
    rows = [(f"d{d}", "abc"[s], seed, value, value, 1, 1) for (d, s, seed), value in np.ndenumerate(values)]
    return pd.DataFrame(rows, columns=["data", "setting", "seed", "gini", "rmse", "size", "seconds"])


VALUES = np.random.default_rng(0).normal([[0], [1], [3]], 1, (8, 3, 5))


def test_within_a_data_set_the_t_test_allows_for_shared_rows():
    summary = Summary(runs(VALUES[:1, :2]), "gini", 0.3)
    gaps = VALUES[0, 0] - VALUES[0, 1]
    t = stats.ttest_1samp(gaps, 0).statistic / np.sqrt(1 + 5 * 3 / 7)
    [test] = summary.tests().itertuples()
    assert (test.difference, test.p, test.wins) == pytest.approx(
        (gaps.mean(), 2 * stats.t.sf(abs(t), 4), sum(gaps > 0))
    )
    expected = stats.t.interval(0.95, 4, VALUES[0, 0].mean(), stats.sem(VALUES[0, 0]) * np.sqrt(1 + 5 * 3 / 7))
    assert tuple(summary.means().loc[0, ["low", "high"]]) == pytest.approx(expected)


def test_across_data_sets_each_counts_once():
    means, summary = VALUES.mean(axis=2), Summary(runs(VALUES), "gini", 0.3)
    overall = summary.overall()
    assert overall.setting.tolist() == ["c", "b", "a"]
    assert overall["rank"].tolist() == pytest.approx(stats.rankdata(-means, axis=1).mean(axis=0)[::-1])
    assert (overall.low[0], overall.high[0]) == pytest.approx(stats.ttest_1samp(means[:, 2], 0).confidence_interval())
    raw = sorted(stats.wilcoxon(means[:, i], means[:, j]).pvalue for i, j in ((0, 1), (0, 2), (1, 2)))
    holm = [3 * raw[0], max(3 * raw[0], 2 * raw[1]), max(3 * raw[0], 2 * raw[1], raw[2])]
    assert sorted(summary.tests().query("data == @ALL", local_dict={"ALL": ALL}).p) == pytest.approx(holm)


def test_an_error_is_better_when_lower():
    summary = Summary(runs(VALUES), "rmse", 0.3)
    assert summary.overall().setting.tolist() == ["a", "b", "c"]
    assert summary.tests().loc[1, ["setting", "against", "wins", "losses"]].tolist() == ["a", "c", 8, 0]


def test_equal_settings_and_single_seeds_claim_nothing():
    assert (Summary(runs(np.ones((2, 2, 3))), "gini", 0.3).tests().p == 1).all()
    assert Summary(runs(VALUES[:1, :, :1]), "gini", 0.3).tests().p.isna().all()


def test_terms_recur_whatever_their_constants_and_order():
    texts = ["max(3, a) * b", "b * max(a, 4.5)", "a^2", "a^3", 'c in ("y", "x")', "`#` / 2"]
    found = [pattern(Formula.parse(text)) for text in texts]
    assert found == ["b * max(a, #)", "b * max(a, #)", "a^2", "a^3", 'c in ("x", "y")', "`#` / #"]
    table = recurrence(("d", "s", {"term": [term]}) for term in found[:4])
    assert dict(zip(table.part, table.share)) == {"b * max(a, #)": 0.5, "a^2": 0.25, "a^3": 0.25}


def test_names_that_look_like_numbers_are_not_rewritten():
    table = pd.DataFrame({"name": ["007", "1e5"], "n": [1200, 3], "share": [0.5, None]})
    cells = [line.replace(" ", "") for line in markdown(table, {"share": ".0%"}).splitlines()]
    assert cells[2:] == ["|007|1,200|50%|", "|1e5|3||"]
    assert "name" in markdown(table[:0])


def test_names_stay_text_in_markdown():
    lines = markdown(
        pd.DataFrame({"name": ["a|b\n<i>", "*x* [y](z)", "max_nodes * 2"], "n": [1.0, None, 2]})
    ).splitlines()
    assert [line[2:].split(" | ")[0].strip() for line in lines[2:]] == [
        r"a\|b \<i>",
        r"\*x\* \[y\](z)",
        "max_nodes * 2",
    ]
