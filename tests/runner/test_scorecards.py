import numpy as np
import pandas as pd
import pytest
from scipy import stats

from experiments.accuracy import environments, scorecards
from genmodel import measure
from genmodel.runner.trial import Trial


def test_a_lead_is_judged_by_the_paired_interval():
    peer = np.array([0.5, 0.6, 0.7])
    gaps = {"clear": [0.02, 0.021, 0.022], "noisy": [-0.05, 0.03, -0.01], "worse": [-0.02, -0.021, -0.022]}
    runs = pd.concat(
        pd.DataFrame({"data": name, "seed": range(3), "setting": setting, "gini": gini})
        for name, gap in gaps.items()
        for setting, gini in (("optbinning", peer), ("additive", peer + gap))
    )
    table = scorecards.leads(runs, "additive").set_index("set")
    assert table["stands"].tolist() == ["ahead", "level", "behind"]
    ends = stats.ttest_1samp(gaps["noisy"], 0).confidence_interval()
    assert table.at["noisy", "lead"] + table.at["noisy", "noise"] == pytest.approx(ends.high)


@pytest.mark.skipif(
    not environments.folder(scorecards.REQUIREMENTS).exists(), reason="the benchmark makes its environment"
)
def test_the_peer_learns_from_blanks_and_levels():
    rng = np.random.default_rng(10)
    blank, kind = rng.random(600) < 0.3, rng.choice(["a", "b"], 600)
    frame = pd.DataFrame({"x": np.where(blank, np.nan, rng.normal(size=600)), "kind": pd.Categorical(kind)})
    truth = 2.0 * blank + 2 * (kind == "a") - 2
    target = (rng.logistic(size=600) < truth).astype(float)
    scores = scorecards.optbinning(Trial("toy", frame, target, True)).score(frame)
    assert measure.gini(target, scores) > measure.gini(target, truth) - 0.01
