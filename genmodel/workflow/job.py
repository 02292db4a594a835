"""One run of `fit`, `compare` or `refit`: read, split, fit, judge, and put the result together."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow

from genmodel import measure, uncertainty
from genmodel.errors import GenmodelError, quoted
from genmodel.formula import Formula
from genmodel.model import Model
from genmodel.record.model import Version
from genmodel.record.summaries import with_accuracy
from genmodel.report.result import FORMULA, RIDGE
from genmodel.report.terminal import progress_bar
from genmodel.workflow import error_bars, remarks, training, trend, verdict
from genmodel.workflow.comparison import Fits, fit_and_score
from genmodel.workflow.figures import Figures
from genmodel.workflow.interruption import Interruption
from genmodel.workflow.method import Found, Method
from genmodel.workflow.preparation import Prepared, prepare
from genmodel.workflow.refitting import old_beside_new
from genmodel.workflow.result import Result
from genmodel.workflow.setup import Needs, Setup
from genmodel.workflow.splits import FOLDS, Split, counts, split


@dataclass(frozen=True, eq=False)
class Job:
    source: Any
    setup: Setup
    method: Method
    given: Mapping[str, Any]  # the settings, for the record
    chosen: str = FORMULA  # the contender that becomes the model
    earlier: Model | None = None  # the model that is fitted again

    def run(self, interruption: Interruption | None = None) -> Result:
        """Without an `interruption`, Ctrl-C raises. With one, it ends the work early, and there is still a result."""
        options, setup, is_formula = self.method.options, self.setup, self.chosen == FORMULA
        with progress_bar() as progress:
            table, planned = self._read()
            pyarrow.default_memory_pool().release_unused()  # the reader's allocator would sit on the freed table

            def tell(found: Found) -> None:
                if interruption and is_formula:
                    interruption.unsaved = partial(self._unjudged_model, table, found)

            if interruption:
                interruption.defer()
            time = table.order.column if table.order else None
            method = self.method.suited(table.columns, planned.final, table.left_out)
            method = replace(method, time=time if time in planned.final.frame else None)
            final, done, contenders = fit_and_score(planned, method, progress, interruption, tell)
            rows, found, chosen = done.judged, final.found, contenders[self.chosen]
            figures = Figures(done, options, contenders)
            judgement = verdict.judgement(figures, final.best)
            comparison = figures.comparison(judgement.against, judgement.measure)
            constants = found.constants(options) if is_formula else None
            model = error_bars.with_constants(self._judged_model(table, final, done, comparison["gini"]), constants)
            unseen = None if done.design == "training rows" else chosen.predictions
            model = error_bars.with_intervals(model, rows, unseen, table.exposures)

        payoff, outcome, form, resample, scores = None, found.outcome, found.form, None, chosen.scores
        if setup.cost is not None:
            payoff = measure.best_depth(rows.target, scores, rows.weights, cost=setup.cost, value=setup.value or 1.0)
        if method.evolves and is_formula:
            again = replace(method.options, evolution=replace(options.evolution, callback=None, checkpoint=None))
            resample = partial(uncertainty.stability, model.formula, found.rows, again)
        notes = self._notes(table, final, done, model.formula, comparison, scores)
        return Result(
            model=model,
            chosen=self.chosen,
            name=table.name,
            summary=table.summary,
            design=done.design,
            caption=self._caption(table, done),
            training=done.fitted[0] if done.refitted else final.rows,
            refitted=final.rows if done.refitted else None,
            judged=rows,
            contenders=contenders,
            comparison=comparison,
            differences=figures.differences(),
            judgement=judgement,
            deciles=figures.deciles(self.chosen),
            regression=final.regression,
            payoff=payoff,
            depth=options.depth,
            left_out={name: why for name, why in table.left_out.items() if name not in final.rows.frame},
            notes=(*table.notes, *done.notes, *final.notes, *(form.notes if form else ()), *notes),
            logbook=outcome.logbook if outcome else None,
            style=outcome.style if outcome else None,
            styles=outcome.styles if outcome else "",
            constants=constants,
            chi_squared=error_bars.chi_squared(found),
            problems=tuple(form.problems) if form else (),
            changes=outcome.changes if outcome else (),
            before=old_beside_new(self.earlier, model) if self.earlier else None,
            options={"target": setup.target, **self.given},
            fingerprint=table.fingerprint,
            resample=resample,
        )

    def _read(self) -> tuple[Prepared, Split]:
        """A function of its own, so that the whole table is freed once its parts are copied out."""
        method, form = self.method, self.method.form
        needs = Needs(
            method.columns,
            form.categories if form else (),
            trusted=bool(form or method.edit),
            kinds=self.earlier.columns if self.earlier else None,
        )
        table, rows, times, test = prepare(self.source, self.setup, needs)
        pyarrow.default_memory_pool().release_unused()
        seed = method.options.seed
        if rows.trend is not None and rows.trend not in method.columns([*table.columns, *self.setup.drop]):
            if trend.is_alone(rows) and not trend.wins(rows, rows.trend, seed):
                raise GenmodelError(
                    f"{table.name} has no column to predict {table.target!r} from but the time, which shows no clear "
                    f"trend. Leave --time out to use {quoted(rows.trend)} as any other column"
                )
            if not (method.evolves or trend.is_alone(rows)):  # the baselines get what the formula may use
                rows = replace(rows, frame=rows.frame.drop(columns=rows.trend), trend=None)
        planned = split(rows, times, test, seed)
        # A form's constants are the point of the fit, so they are estimated from every row.
        return table, (planned.saving_all(rows) if form else planned).with_family()

    def _model(self, table: Prepared, found: Found, baseline: Version | None = None) -> Model:
        rows, outcome, setup = found.rows, found.outcome, self.setup
        front = training.versions(outcome.front, rows, raw=outcome.scale == "raw") if outcome else (found.version,)
        roles = self.method.roles(
            **{role: name for role, name in table.roles.items() if role != "target"},
            weight_kind=rows.weight_kind if "weight" in table.roles else None,
            target_as_is=table.target_as_is,
            population_rate=setup.population_rate and float(setup.population_rate),
        )
        chosen, seed = baseline if baseline and self.chosen == RIDGE else found.version, self.method.options.seed
        model = training.assemble(chosen, front, baseline, rows, table.columns, table.target, table.event, seed, roles)
        return replace(model, fingerprint=table.fingerprint)

    def _unjudged_model(self, table: Prepared, found: Found) -> Model:
        exposures = table.exposures if self.setup.test is None else None
        return error_bars.with_intervals(self._model(table, found), found.rows, None, exposures)

    def _judged_model(self, table: Prepared, final: Fits, done: Split, ginis: pd.Series) -> Model:
        baseline = training.versions([final.versions[RIDGE].formula], final.rows, raw=False)[0]
        model = self._model(table, final.found, baseline)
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
        if (time := table.roles.get("time")) and self.method.evolves:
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
        if self._has_seen(table, done):
            yield (
                "The model's terms were found on this same table, so the judged rows helped to choose them and the "
                "figures flatter. For a fair verdict, judge on new rows with --test."
            )
        gini = np.nan if done.design == "training rows" else comparison.at[FORMULA, "gini"]
        yield from remarks.on_leaks(final.rows, final.versions[FORMULA].formula, gini, self.setup.keep)

    def _has_seen(self, table: Prepared, done: Split) -> bool:
        """Whether a refitted model was fitted on rows that now judge it. One seed holds the same rows out again."""
        if not (self.method.edit and self.earlier and self.earlier.fingerprint == table.fingerprint):
            return False
        return done.design != "test file" and (bool(done.fitted) or self.earlier.seed != self.method.options.seed)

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
        return f"{'Test file' if done.design == 'test file' else 'Held out'}, {count}{method * done.refitted}"
