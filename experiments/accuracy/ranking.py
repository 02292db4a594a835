"""genmodel and its peers on the same splits and threads: `python -m experiments.accuracy.ranking FOLDER`."""

from typing import Any

import click
import pandas as pd

from experiments.accuracy import peers
from experiments.accuracy.suite import Suite, commas, on_suite, publish
from genmodel.evolve.options import STYLES
from genmodel.runner import Results
from genmodel.runner.markdown import markdown
from genmodel.runner.plan import require_known
from genmodel.runner.plots import trade_off
from genmodel.runner.results import FORMATS

SETTINGS: dict[str, dict[str, Any]] = {
    "genmodel": {},
    "additive": {"style": "additive"},
    "plain": {"style": "plain"},
    "free": {"style": "free"},
    "nodes_50": {"max_nodes": 50},
    "nodes_250": {"max_nodes": 250},
    "terms_8": {"max_terms": 8},
    "effort_10": {"effort": 10},
    "random_selection": {"tournament": 1},
    "no_crossover": {"crossover": 0},
    "for_lift_10": {"objective": "lift", "depth": 0.1},
    "for_lift_20": {"objective": "lift", "depth": 0.2},
    "linear": {"method": "linear"},
    "unpenalised": {"method": "linear", "penalised": False},
    "lightgbm": {"method": peers.lightgbm},
    "ebm": {"method": peers.ebm},
    "ebm_additive": {"method": peers.ebm, "interactions": 0},
    "gplearn": {"method": peers.gplearn},
    "operon": {"method": peers.operon},
    "operon_60": {"method": peers.operon, "max_time": 60},
}
GROUPS = {
    "peers": ["lightgbm", "ebm", "gplearn", "operon"],
    "styles": ["additive", "plain", "free", "genmodel"],
    "sizes": ["nodes_50", "genmodel", "nodes_250"],
    "ablations": ["genmodel", "random_selection", "no_crossover"],
    "lifts": ["genmodel", "for_lift_10", "for_lift_20"],
    "all": [name for name in SETTINGS if name != "operon_60"],
}


@click.command(epilog=f"Settings: {', '.join(SETTINGS)}.\n\nGroups of them: {', '.join(GROUPS)}.")
@click.option("--settings", default="sizes,linear,peers", show_default=True, callback=commas)
@on_suite
def main(suite: Suite, settings: list[str]) -> None:
    """Run the settings on each CSV file of FOLDER that has a column `target`."""
    require_known("setting", settings, SETTINGS | GROUPS)
    results = suite.run({name: SETTINGS[name] for group in settings for name in GROUPS.get(group, [group])})
    for cost in ("seconds", "size"):
        trade_off(results.summary.overall(), "gini", cost, suite.out / f"benchmark_{cost}.png")
    publish("benchmark", results, report(results))


def report(results: Results) -> list[str]:
    summary = results.summary
    gini, seconds = summary.by_data, summary.per_data("seconds")
    overall = summary.overall().drop(columns=["low", "high"]).set_index("setting")
    overall["slowest"] = seconds.max()
    for name in ("lift_10", "lift_20", "cores"):
        overall[name] = summary.per_data(name).mean()
    parts = [
        f"## {len(gini)} sets: mean held-out Gini, rank and lift; median size and seconds; cores in use",
        markdown(overall.reset_index(), FORMATS | {"slowest": ".3g", "cores": ".2f", "gini": ".4f"}),
        "## Held-out Gini",
        markdown(pd.concat([gini, gini.mean().to_frame("mean").T]).reset_index(names="set")),
    ]
    if "genmodel" in gini:
        parts += ["## The style that the default took: each set counts by the commonest of its splits"]
        parts += [markdown(styles_taken(results.runs[results.runs["setting"] == "genmodel"]))]
    for setting, reference in (("genmodel", "linear"), ("effort_10", "genmodel")):
        if {setting, reference} <= set(gini):
            behind = shortfalls(results.runs, setting, reference)
            parts += [f"## Sets where {setting} is more than 0.01 below {reference}"]
            parts += [markdown(behind) if len(behind) else "None."]
    for depth in ("lift_10", "lift_20"):
        if {"genmodel", f"for_{depth}"} <= set(gini):
            parts += [f"## Held-out {depth}"]
            parts += [markdown(summary.per_data(depth)[["genmodel", f"for_{depth}"]].reset_index(names="set"))]
    return parts


def styles_taken(runs: pd.DataFrame) -> pd.DataFrame:
    """A tie between splits goes to the richer style."""
    styles = [style for style in STYLES if style != "auto"]
    splits = pd.crosstab(runs["data"], runs["style"]).reindex(columns=styles[::-1], fill_value=0)
    taken = splits.idxmax(axis=1)
    names = [taken.index[taken == style] for style in styles]
    return pd.DataFrame({"style": styles, "sets": list(map(len, names)), "which": list(map(", ".join, names))})


def shortfalls(runs: pd.DataFrame, setting: str, reference: str) -> pd.DataFrame:
    """With few splits the standard error says little: judge such a set again with `--splits 10`."""
    gini = runs.pivot(index=["data", "seed"], columns="setting", values="gini")
    gaps = (gini[setting] - gini[reference]).groupby("data").agg(difference="mean", error="sem", splits="count")
    beyond = (gaps["difference"] + 2 * gaps["error"] < 0).map({True: "yes", False: "no"}).where(gaps["splits"] >= 10)
    gaps["beyond two errors"] = beyond.fillna("needs ten splits")
    return gaps[gaps["difference"] < -0.01].reset_index(names="set")


if __name__ == "__main__":
    main()
