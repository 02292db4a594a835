"""An experiment's results, as tables and as files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genmodel import measure
from genmodel.runner.data import Data
from genmodel.runner.markdown import escape, markdown
from genmodel.runner.outputs import PICTURES, SUMMARY, picture_link, write_table, write_text
from genmodel.runner.plan import Plan, lift_name
from genmodel.runner.recurrence import recurrence
from genmodel.runner.run import Finished, Run
from genmodel.runner.store import Store
from genmodel.runner.summary import Summary
lazy from genmodel.runner import plots

FORMATS = {"rank": ".2f", "size": ",.0f", "seconds": ".3g", "p": ".2g", "share": ".0%"}
_LAST = ["formula", "model", "warning", "error", "key"]


@dataclass(frozen=True, repr=False)
class Results:
    folder: Path
    runs: pd.DataFrame  # a row for each run
    history: pd.DataFrame  # a row for each generation of each run
    recurrence: pd.DataFrame  # the share of seeds that found each variable and term
    summary: Summary

    @property
    def failed(self) -> pd.DataFrame:
        return self.runs.loc[self.runs["error"].notna(), ["data", "setting", "seed", "error"]]

    def __repr__(self) -> str:
        return markdown(self.summary.overall(), FORMATS)

    def write(self) -> None:
        tests = self.summary.tests()
        tables = {"runs": self.runs, "history": self.history, "recurrence": self.recurrence, "tests": tests}
        for name, table in tables.items():
            write_table(self.folder / f"{name}.csv", table)
        write_text(self.folder / SUMMARY, self._page(tests, self._draw()))

    def _draw(self) -> list[str]:
        overall, drawn = self.summary.overall(), []
        for picture, name in PICTURES.items():
            path = self.folder / picture
            if picture.startswith("by_") and name in overall and (overall[name] > 0).sum() > 1:
                plots.trade_off(overall, self.summary.measure, name, path)
            elif not picture.startswith("by_") and {"gen", name} <= set(self.history):
                plots.by_generation(self.history, name, path)
            else:
                path.unlink(missing_ok=True)  # an earlier plan's
                continue
            drawn.append(path.name)
        return drawn

    def _page(self, tests: pd.DataFrame, pictures: list[str]) -> str:
        summary = self.summary
        common = self.recurrence[self.recurrence["share"] > 0.5]
        sections = {
            "Failed runs": self.failed,
            "Settings: means with 95% intervals, mean rank, median size and seconds": summary.overall(),
            "Paired tests (tests.csv has each data set's)": tests[tests["data"].isin(tests["data"][:1])],
            "Each data set": summary.means(),
            "Variables and terms that most seeds found (recurrence.csv has all)": common,
        }
        parts = [f"# Held-out {escape(summary.measure)}, {len(self.runs):,} runs"]
        if summary.left_out:
            parts.append(f"{summary.left_out:,} runs are left out, as another setting has no result on their split.")
        parts += [f"## {title}\n\n{markdown(table, FORMATS)}" for title, table in sections.items() if len(table)]
        parts += map(picture_link, pictures)
        return "\n\n".join(parts) + "\n"


def collect(plan: Plan, finished: Sequence[tuple[Run, Finished]], store: Store) -> Results:
    rows, history = [], []
    for run, result in finished:
        label = {"data": run.data, "setting": run.setting, "seed": run.seed}
        ours = label | {"key": run.key}
        if result.scores is not None:
            ours |= _measures(plan.data[run.data], run.test, result.scores, plan.depths)
        if result.model:
            ours["model"] = store.path(run.key, ".model.json").relative_to(store.folder).as_posix()
        rows.append(ours | result.row | ours)  # a method's own columns cannot replace these
        history += [label | record | label for record in result.history]
    runs = pd.DataFrame(rows)
    runs = runs.reindex(columns=[*(name for name in runs if name not in _LAST), *_LAST])
    found = recurrence((run.data, run.setting, result.parts) for run, result in finished if result.parts)
    generations = pd.DataFrame(history, columns=None if history else ["data", "setting", "seed"])
    return Results(store.folder, runs, generations, found, Summary(runs, plan.measure, plan.holdout))


def _measures(data: Data, rows: np.ndarray, scores: np.ndarray, depths: list[float]) -> dict[str, Any]:
    held_out = data.target[rows], scores, None if data.weights is None else data.weights[rows]
    figures = {"gini": measure.gini(*held_out)}
    figures |= {lift_name(depth): measure.lift(*held_out, depth=depth) for depth in depths}
    return figures if data.binary else figures | {"rmse": np.sqrt(measure.mse(*held_out))}
