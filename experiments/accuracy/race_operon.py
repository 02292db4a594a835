"""How soon genmodel reaches the Gini that Operon has after a minute."""

import click
import numpy as np
import pandas as pd

from experiments.accuracy import peers
from experiments.accuracy.suite import Suite, commas, on_suite, publish
from genmodel.runner import Fitted, Results, Trial, evolve
from genmodel.runner.markdown import markdown


def no_larger(trial: Trial, sizes: dict[tuple[str, int], int], max_time: float) -> Fitted:
    """The search, held to the size of Operon's formula on the same split."""
    return evolve(trial, max_nodes=sizes[trial.data, trial.seed], max_time=max_time)


@click.command()
@click.option("--ladder", default="0.05,0.1,0.2,0.5,1,2", show_default=True, callback=commas, help="Our time limits.")
@click.option("--operon-time", default=60, show_default=True)
@click.option("--full-size", is_flag=True, help="Count Operon's weighted variables as three nodes, as ours are.")
@on_suite
def main(suite: Suite, ladder: list[str], operon_time: int, full_size: bool) -> None:
    """Each time limit gets a fresh search, with its libraries already loaded."""
    operon = {"operon": {"method": peers.operon, "max_time": operon_time}}
    theirs = suite.run(operon).runs.dropna(subset="gini").set_index(["data", "seed"])
    sizes = {split: int(size) for split, size in theirs["full_size" if full_size else "size"].items()}
    limits = {
        f"{seconds:g} s": {"method": no_larger, "sizes": sizes, "max_time": seconds}
        for seconds in sorted(map(float, ladder))
    }
    results = suite.run(operon | limits)
    publish("race_operon", results, report(results, "full_size" if full_size else "size"))


def report(results: Results, size: str) -> list[str]:
    summary = results.summary
    ours, operon = summary.by_data.drop(columns="operon"), summary.by_data["operon"]
    reached, seconds = ours.ge(operon, axis=0), summary.per_data("search_seconds")[ours.columns]
    sizes = summary.per_data("size").assign(operon=summary.per_data(size)["operon"])
    limits = pd.DataFrame(
        {
            "mean gini": summary.by_data.mean(),
            "sets reached": reached.mean(),
            "mean size": sizes.mean(),
            "mean seconds": seconds.assign(operon=summary.per_data("seconds")["operon"]).mean(),
            "cores": summary.per_data("cores").mean(),
        },
        index=summary.settings,
    )
    sets = pd.concat([sizes["operon"].rename("operon's size"), summary.by_data], axis=1)
    sets["seconds to reach"] = time_to_reach(reached, seconds)
    return [
        "## Each max_time beside Operon: held-out Gini, and the share of sets that are at least level",
        markdown(limits.reset_index(names="budget"), {"sets reached": ".0%", "mean size": ".0f", "cores": ".2f"}),
        "## Each set: the time is the search's own, and blank where the longest limit falls short",
        markdown(sets.reset_index(names="set"), {"operon's size": ".0f"}),
    ]


def time_to_reach(reached: pd.DataFrame, seconds: pd.DataFrame) -> pd.Series:
    """The time of the first limit from which all are level or ahead: one lucky run is no win."""
    stays = np.logical_and.accumulate(reached.to_numpy()[:, ::-1], axis=1)[:, ::-1]
    return seconds.where(stays).bfill(axis=1).iloc[:, 0]


if __name__ == "__main__":
    main()
