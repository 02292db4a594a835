import json

import numpy as np
import pandas as pd
import pytest

from genmodel import Formula
from genmodel.monitor import summarize
from genmodel.record import summaries

FORMULA = Formula.parse('a + (kind = "x")')


def test_a_large_table_is_sampled_but_its_range_blanks_and_levels_are_exact():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=200_000), "kind": pd.Categorical(rng.choice(list("xyy"), 200_000))})
    frame.loc[:999, "a"] = np.nan
    summary = summarize(frame, [FORMULA])
    a, kind = summary["columns"].values()
    assert (a["range"], a["blank"], a["rows"]) == ([frame.a.min(), frame.a.max()], 0.005, summaries.SAMPLE)
    assert a["edges"] == pytest.approx(frame.a.quantile(np.arange(1, 10) / 10).tolist(), abs=0.04)
    assert (kind["typical"], kind["levels"]["x"]) == ("y", pytest.approx((frame.kind == "x").mean(), abs=1e-5))
    assert len(json.dumps(summary, allow_nan=False)) < 1500


def test_whole_weights_are_repeated_rows():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {"a": rng.choice([np.nan, *range(30)], 203), "kind": pd.Categorical(rng.choice(list("xyz"), 203))}
    )
    times = rng.integers(1, 5, 203)
    weighted = summarize(frame, [FORMULA], times.astype(float))["columns"]
    repeated = summarize(frame.loc[frame.index.repeat(times)], [FORMULA])["columns"]
    for name in frame:
        assert weighted[name] | {"rows": 0} == repeated[name] | {"rows": 0}


@pytest.mark.parametrize("ones", [2, 50, 98])
def test_a_flag_gets_a_bin_for_each_value(ones):
    frame = pd.DataFrame({"a": (np.arange(100) < ones).astype(float)})
    shares = summarize(frame, [Formula.parse("a")])["columns"]["a"]["shares"]
    assert [share for share in shares if share] == [(100 - ones) / 100, ones / 100]


def test_blank_columns_and_constant_formulas_are_plain_json():
    frame = pd.DataFrame({"a": [np.nan] * 3, "kind": pd.Categorical([None] * 3)})
    summary = summarize(frame, [FORMULA, Formula.parse("2")])
    assert json.loads(json.dumps(summary, allow_nan=False)) == summary
    assert summary["columns"]["a"] == {"blank": 1, "typical": None}
    assert len(summary["scores"]) == 2
