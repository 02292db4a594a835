"""One run of `fit` or `compare`: read, split, fit, judge, and put the result together."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow

from genmodel import measure
from genmodel.errors import GenmodelError, quoted
from genmodel.evolve.outcome import Outcome
from genmodel.formula import Formula, Node, tree
from genmodel.model import Model
from genmodel.record.model import Version
from genmodel.record.summaries import with_accuracy
from genmodel.report.result import FORMULA, RIDGE
from genmodel.report.terminal import progress_bar
from genmodel.table.column import Column
from genmodel.table.rows import Rows
from genmodel.workflow import remarks, training, trend
from genmodel.workflow.comparison import Fits, Method, fit_and_score
from genmodel.workflow.interruption import Interruption
from genmodel.workflow.preparation import Prepared, Setup, prepare
from genmodel.workflow.result import Result
from genmodel.workflow.splits import FOLDS, Split, counts, split
from genmodel.workflow.verdict import Judge


@dataclass(frozen=True, eq=False)
class Job:
    source: Any
    setup: Setup
    method: Method
    needed: Sequence[str]  # columns that must be predictors
    chosen: str  # the contender that becomes the model

    def run(self, interruption: Interruption | None = None) -> Result:
        """Without an `interruption`, Ctrl-C raises. With one, it ends the work early, and there is still a result."""
        options, setup = self.method.options, self.setup
        with progress_bar() as progress:
            table, planned = self._read()
            pyarrow.default_memory_pool().release_unused()  # the reader's allocator would sit on the freed table

            def found(rows: Rows, formula: Version, outcome: Outcome | None) -> None:
                if interruption and self.chosen == FORMULA:
                    interruption.unsaved = partial(self._model, table, rows, formula, outcome)

            if interruption:
                interruption.defer()
            time = table.order.column if table.order else None
            typed = self.method.typed and _respelled(self.method.typed, table.columns)
            method = replace(self.method, typed=typed, time=time if time in planned.final.frame else None)
            final, done, contenders = fit_and_score(planned, method, progress, interruption, found)
            rows, scores = done.judged, contenders[self.chosen].scores
            judge = Judge(done, options)
            comparison, differences = judge.tables(contenders)
            model = self._judged_model(table, final, done, comparison["gini"])

        payoff, outcome = None, final.outcome
        if setup.cost is not None:
            payoff = measure.best_depth(rows.target, scores, rows.weights, cost=setup.cost, value=setup.value or 1.0)
        refitted = done.design == "latest rows"
        notes = self._notes(table, final, done, model.formula, comparison, scores)
        return Result(
            model=model,
            chosen=self.chosen,
            name=table.name,
            summary=table.summary,
            design=done.design,
            caption=self._caption(table, done),
            training=done.fitted[0] if refitted else final.rows,
            refitted=final.rows if refitted else None,
            judged=rows,
            contenders=contenders,
            comparison=comparison,
            differences=differences,
            judgement=judge.judgement(comparison, contenders[FORMULA]),
            deciles=judge.deciles(scores),
            regression=final.regression,
            payoff=payoff,
            depth=options.depth,
            left_out={name: why for name, why in table.left_out.items() if name not in final.rows.frame},
            notes=(*table.notes, *done.notes, *final.notes, *notes),
            logbook=outcome.logbook if outcome else None,
            style=outcome.style if outcome else None,
            styles=outcome.styles if outcome else "",
        )

    def _read(self) -> tuple[Prepared, Split]:
        """A function of its own, so that the whole table is freed once its parts are copied out."""
        table, rows, times, test = prepare(self.source, self.setup, self.needed)
        pyarrow.default_memory_pool().release_unused()
        seed, alone = self.method.options.seed, rows.frame.shape[1] == 1
        if rows.trend is not None and alone and not trend.wins(rows, rows.trend, seed):
            raise GenmodelError(
                f"{table.name} has no column to predict {table.target!r} from but the time, which shows no clear "
                f"trend. Leave --time out to use {quoted(rows.trend)} as any other column"
            )
        if rows.trend is not None and self.method.typed and not alone:  # the baselines get what the formula may use
            rows = replace(rows, frame=rows.frame.drop(columns=rows.trend), trend=None)
        return table, split(rows, times, test, seed)

    def _model(
        self, table: Prepared, rows: Rows, formula: Version, outcome: Outcome | None, baseline: Version | None = None
    ) -> Model:
        options = self.method.options
        front = training.versions(outcome.front, rows, raw=outcome.scale == "raw") if outcome else (formula,)
        chosen = baseline if baseline and self.chosen == RIDGE else formula
        roles = training.roles_of(
            options,
            **{role: name for role, name in table.roles.items() if role != "target"},
            weight_kind=rows.weight_kind if "weight" in table.roles else None,
            target_as_is=table.target_as_is,
            population_rate=self.setup.population_rate and float(self.setup.population_rate),
        )
        return training.assemble(
            chosen, front, baseline, rows, table.columns, table.target, table.event, options.seed, roles
        )

    def _judged_model(self, table: Prepared, final: Fits, done: Split, ginis: pd.Series) -> Model:
        baseline = training.versions([final.versions[RIDGE].formula], final.rows, raw=False)[0]
        model = self._model(table, final.rows, final.versions[FORMULA], final.outcome, baseline)
        summaries = model.training
        if done.design != "training rows":
            basis = "cross-validated" if done.design == "cross-validation" else "held out"
            count = counts(done.judged)[0] if done.counted else len(done.judged)
            for name in (FORMULA, RIDGE):
                summaries = with_accuracy(summaries, final.versions[name].formula, ginis[name], count, basis)
        return replace(model, training=summaries)

    def _notes(
        self, table: Prepared, final: Fits, done: Split, saved: Formula, comparison: pd.DataFrame, scores: np.ndarray
    ) -> Iterator[str]:
        if (time := table.roles.get("time")) and not self.method.typed:
            if time in saved.columns:
                yield (
                    f"{quoted(time)} enters as a straight trend, because that clearly predicted the latest rows "
                    "better. It carries on past the last row, so refit as new rows come in."
                )
            elif table.columns[time].kind == "category":
                yield f"{quoted(time)} holds periods as text, which cannot enter as a trend. Dates can."
            else:
                yield f"{quoted(time)} is not in the formula: no trend in it clearly predicted the latest rows better."
        if blank := np.count_nonzero(np.isnan(scores)):
            yield (
                f"{blank:,} of the {len(scores):,} judged rows have a blank score, from a blank cell, a domain error "
                "or an overflow. They rank last. A clause such as 'where x: blank is 0' fills a column."
            )
        if comparison.at[FORMULA, "gini_high"] < 0 and self.method.typed:
            yield "The formula ranks in reverse: higher scores go with a lower target. Negate it."
        gini = np.nan if done.design == "training rows" else comparison.at[FORMULA, "gini"]
        yield from remarks.on_leaks(final.rows, final.versions[FORMULA].formula, gini, self.setup.keep)

    def _caption(self, table: Prepared, done: Split) -> str:
        count = f"{counts(done.judged)[0]:,} observations" if done.counted else f"{len(done.judged):,} rows"
        method = "" if self.method.typed else ": the method was judged, and this formula was then fitted on all rows"
        if done.design == "training rows":
            return f"On the {count} that were fitted, so these figures flatter"
        if done.design == "cross-validation":
            return f"Cross-validated in {FOLDS} folds, {count}{method}"
        if done.design == "latest rows":
            time = table.order.column if table.order else table.roles["time"]
            return f"Held out, the latest {count} {f'by {time}' if time else 'of the file'}{method}"
        return f"{'Test file' if done.design == 'test file' else 'Held out'}, {count}"


def _respelled(formula: Formula, columns: Mapping[str, Column]) -> Formula:
    """With its levels spelled as the table's are, so that "yes" finds True and "7" finds 7.0."""

    def spelled(name: str, level: str) -> str:
        return columns[name].level_of(level) or level

    def respell(node: Node, below: list[Node]) -> Node:
        if node.op == tree.MEMBER:
            name, levels = node.value
            return tree.member(name, dict.fromkeys(spelled(name, level) for level in levels))
        return tree.call(node.op, *below) if below else node

    clauses = {
        tree.fold(subject, respell): replace(clause, fill=spelled(subject.value, clause.fill))
        if isinstance(clause.fill, str)
        else clause
        for subject, clause in formula.clauses.items()
    }
    return Formula(tree.fold(formula.tree, respell), clauses)
