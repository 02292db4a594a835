"""An additive card beside optbinning's scorecard on five credit tables: `python -m experiments.accuracy.scorecards`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from scipy import stats

from experiments.accuracy import environments
from experiments.accuracy.suite import Suite, on_suite, publish
from genmodel.runner.markdown import markdown
from genmodel.runner.trial import Fitted, Trial

SETS = ["hmeq", "credit_data", "give_me_some_credit", "taiwan_default", "german_credit"]
SPLITS = 4
REQUIREMENTS = ("optbinning>=1.0.0",)  # its solvers have no build for Python 3.15
PROGRAM = Path(__file__).with_name("optbinning_process.py").read_text("utf-8")


def optbinning(trial: Trial) -> Fitted:
    """Optimal monotone bins, weights of evidence and logistic regression. Its size is its bins."""
    categories = list(trial.frame.select_dtypes("category"))
    found = _call("fit", trial.frame.to_dict("list"), trial.target.astype(int).tolist(), categories)

    def score(frame: pd.DataFrame) -> np.ndarray:
        return np.array(_call("predict", found["model"], frame.to_dict("list")))

    return Fitted(score, found["bins"], columns={"optbinning": found["version"]}, seconds=found["seconds"])


def _call(action: str, *arguments: Any) -> Any:
    return environments.call(REQUIREMENTS, PROGRAM, action, *arguments)


SETTINGS: dict[str, dict[str, Any]] = {
    "additive": {"style": "additive"},
    "steps": {"style": "additive", "steps": True},
    "optbinning": {"method": optbinning},
}


def leads(runs: pd.DataFrame, setting: str) -> pd.DataFrame:
    """For each set, both mean Ginis and the setting's lead. Its `noise` is half its 95% interval, over the splits."""
    gini = runs.pivot(index=["data", "seed"], columns="setting", values="gini")[[setting, "optbinning"]].dropna()
    gaps = (gini[setting] - gini["optbinning"]).groupby("data")
    table = (
        gini.groupby("data").mean().assign(lead=gaps.mean(), noise=gaps.sem() * stats.t.ppf(0.975, gaps.count() - 1))
    )
    beyond = [table["noise"].isna(), table["lead"] > table["noise"], table["lead"] < -table["noise"]]
    table["stands"] = np.select(beyond, ["needs two splits", "ahead", "behind"], "level")
    return table.rename_axis(index="set", columns=None).reset_index()


@click.command()
@on_suite
def main(suite: Suite) -> None:
    """Fit both on the same splits of the credit tables in FOLDER, four splits unless told otherwise."""
    results = replace(suite, sets=suite.sets or SETS, splits=suite.splits or SPLITS).run(SETTINGS)
    parts = []
    for setting in () if len(results.failed) else ("additive", "steps"):
        table = leads(results.runs, setting)
        parts += [f"## {setting}: held-out Gini", markdown(table), f"Mean lead: {table['lead'].mean():+.4f}"]
    publish("scorecards", results, parts)


if __name__ == "__main__":
    main()
