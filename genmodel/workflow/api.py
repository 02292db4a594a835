"""`fit` and `compare`."""

from collections.abc import Sequence
from dataclasses import fields, replace
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pyarrow

from genmodel import measure
from genmodel.errors import GenmodelError
from genmodel.evolve.options import Options
from genmodel.formula import Formula
from genmodel.model import Model
from genmodel.monitor import with_accuracy
from genmodel.report.result import FORMULA, RIDGE
from genmodel.report.terminal import progress_bar
from genmodel.workflow import training
from genmodel.workflow.comparison import Fits, Method, finishing, fit_and_score
from genmodel.workflow.preparation import Prepared, Setup, prepare
from genmodel.workflow.result import Result
from genmodel.workflow.splits import FOLDS, Split, split
from genmodel.workflow.verdict import Judge


def fit(source: Any, target: str, *, pick: int | Literal["baseline"] | None = None, **settings: Any) -> Result:
    """Evolve a formula for `target`, and judge it against the baselines on rows that the search never saw.

    `source` is a DataFrame or a path. `pick` takes the largest formula on the front with at most that many nodes, or
    the ridge baseline, as the model. The settings have the names of `genmodel fit`'s options:

    - the table: positive, drop, keep, weight, group, time, test, population_rate, reading
    - the decision: depth, cost, value
    - the search: style, objective, max_nodes, max_terms, primitives, effort, max_time, increasing, decreasing, start,
      seed, n_jobs, evolution
    """
    if pick not in (None, "baseline") and not (isinstance(pick, Integral) and int(pick) >= 1):
        raise GenmodelError(f'pick is a size in nodes or "baseline", not {pick!r}')
    setup, options = _settings(target, settings, [field.name for field in fields(Options)])
    if options.start is not None:
        options = replace(options, start=_formula(options.start))
    if pick == "baseline" and (options.increasing or options.decreasing):
        raise GenmodelError("the baseline is not held to increasing or decreasing columns, so it cannot be picked")
    needed = [*options.increasing, *options.decreasing, *(options.start.columns if options.start else ())]
    method = Method(options, size=None if pick == "baseline" else pick)
    return _run(source, setup, method, needed, RIDGE if pick == "baseline" else FORMULA)


def compare(source: Any, target: str, formula: Formula | str, **settings: Any) -> Result:
    """Judge a formula of your own as `fit` judges an evolved one. Of the search's settings, it takes only
    objective, depth and seed. Higher scores should go with the event, or with higher amounts.
    """
    setup, options = _settings(target, settings, ["objective", "depth", "seed"])
    formula = _formula(formula)
    return _run(source, setup, Method(options, typed=formula), formula.columns, FORMULA)


def _settings(target: str, settings: dict[str, Any], of_search: list[str]) -> tuple[Setup, Options]:
    of_setup = [field.name for field in fields(Setup) if field.name != "target"]
    if unknown := [name for name in settings if name not in of_setup + of_search]:
        raise GenmodelError(f"unknown setting {unknown[0]!r}: choose from {', '.join(of_setup + of_search)}")
    settings = {name: value for name, value in settings.items() if not (name == "style" and value is None)}
    setup, options = ({name: settings[name] for name in names if name in settings} for names in (of_setup, of_search))
    return Setup(target, **setup), Options(**options)


def _formula(formula: Formula | str) -> Formula:
    return formula if isinstance(formula, Formula) else Formula.parse(formula)


def _run(source: Any, setup: Setup, method: Method, needed: Sequence[str], chosen: str) -> Result:
    options = method.options
    with progress_bar() as progress:
        table, planned = _read(source, setup, needed, options.seed)
        pyarrow.default_memory_pool().release_unused()  # the reader's allocator would sit on the freed table
        final, done, contenders = fit_and_score(planned, method, progress)
        rows, scores = done.judged, contenders[chosen].scores
        with finishing():
            judge = Judge(rows, done.design, options)
            comparison, differences = judge.tables(contenders)
            deciles = judge.deciles(scores)
            model = _model(final, chosen, table, done, comparison["gini"], options.seed)

    notes = [*table.notes, *done.notes, *final.notes]
    if blank := np.count_nonzero(np.isnan(scores)):
        notes.append(
            f"{blank:,} of the {len(rows):,} judged rows have a blank score, from a blank cell, a domain error or an "
            "overflow. They rank last. A clause such as 'where x: blank is 0' fills a column."
        )
    if comparison.at[FORMULA, "gini_high"] < 0 and method.typed:
        notes.append("The formula ranks in reverse: higher scores go with a lower target. Negate it.")
    payoff = None
    if setup.cost is not None:
        payoff = measure.best_depth(rows.target, scores, rows.weights, cost=setup.cost, value=setup.value or 1.0)
    return Result(
        model=model,
        chosen=chosen,
        name=table.name,
        summary=table.summary,
        design=done.design,
        caption=_caption(done, setup, evolved=method.typed is None),
        training=done.training,
        judged=rows,
        contenders=contenders,
        comparison=comparison,
        differences=differences,
        judgement=judge.judgement(comparison),
        deciles=deciles,
        regression=final.regression,
        payoff=payoff,
        depth=options.depth,
        left_out=table.left_out,
        notes=tuple(notes),
        logbook=final.outcome.logbook if final.outcome else None,
        style=final.outcome.style if final.outcome else None,
        styles=final.outcome.styles if final.outcome else "",
    )


def _read(source: Any, setup: Setup, needed: Sequence[str], seed: int) -> tuple[Prepared, Split]:
    """A function of its own, so that the whole table is freed once its two parts are copied out."""
    table, rows, times, test = prepare(source, setup, needed)
    pyarrow.default_memory_pool().release_unused()
    return table, split(rows, times, test, seed)


def _model(final: Fits, chosen: str, table: Prepared, done: Split, ginis: Any, seed: int) -> Model:
    rows, outcome = done.training, final.outcome
    front = (
        training.versions(outcome.front, rows, raw=outcome.scale == "raw") if outcome else (final.versions[FORMULA],)
    )
    baseline = training.versions([final.versions[RIDGE].formula], rows, raw=False)[0]
    model = training.assemble(
        final.versions[chosen], front, baseline, rows, table.columns, table.target, table.event, seed
    )
    summaries = model.training
    if done.design != "training rows":
        basis = "held out" if done.folds is None else "cross-validated"
        for name in (FORMULA, RIDGE):
            summaries = with_accuracy(summaries, final.versions[name].formula, ginis[name], len(done.judged), basis)
    return replace(model, training=summaries)


def _caption(done: Split, setup: Setup, evolved: bool) -> str:
    count = f"{len(done.judged):,} rows"
    if done.design == "training rows":
        return f"On the {count} that were fitted, so these figures flatter"
    if done.design == "cross-validation":
        method = ": the method was judged, and this formula was then fitted on all rows" if evolved else ""
        return f"Cross-validated in {FOLDS} folds, {count}{method}"
    if done.design == "latest rows":
        return f"Held out, the latest {count} by {setup.time}"
    return f"{'Test file' if done.design == 'test file' else 'Held out'}, {count}"
