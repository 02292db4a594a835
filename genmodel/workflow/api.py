"""`fit` and `compare`."""

import warnings
from dataclasses import fields, replace
from numbers import Integral
from typing import Any, Literal

from genmodel.errors import GenmodelError, GenmodelWarning
from genmodel.evolve.options import Options
from genmodel.formula import Formula, custom
from genmodel.report.result import FORMULA, RIDGE
from genmodel.workflow.comparison import Method
from genmodel.workflow.job import Job
from genmodel.workflow.preparation import Setup
from genmodel.workflow.result import Result


def fit(source: Any, target: str, *, pick: int | Literal["baseline"] | None = None, **settings: Any) -> Result:
    """Evolve a formula for `target`, and judge it against the baselines on rows that the search never saw.

    `source` is a DataFrame or a path. `pick` takes the largest formula on the front with at most that many nodes, or
    the ridge baseline, as the model. The settings have the names of `genmodel fit`'s options:

    - the table: positive, drop, keep, weight, weight_kind, group, time, test, independent, population_rate, reading
    - the decision: depth, cost, value
    - the search: style, objective, max_nodes, max_terms, primitives, effort, max_time, increasing, decreasing, start,
      seed, n_jobs, evolution
    """
    return fit_job(source, target, pick=pick, **settings).run()


def fit_job(source: Any, target: str, *, pick: int | Literal["baseline"] | None = None, **settings: Any) -> Job:
    if pick not in (None, "baseline") and not (isinstance(pick, Integral) and int(pick) >= 1):
        raise GenmodelError(f'pick is a size in nodes or "baseline", not {pick!r}')
    setup, options = _settings(target, settings, [field.name for field in fields(Options)])
    if options.start is not None:
        options = replace(options, start=_formula(options.start))
    if pick == "baseline" and (options.increasing or options.decreasing):
        raise GenmodelError("the baseline is not held to increasing or decreasing columns, so it cannot be picked")
    needed = [*options.increasing, *options.decreasing, *(options.start.columns if options.start else ())]
    if note := custom.export_note(options.primitives or ()):
        warnings.warn(note, GenmodelWarning, stacklevel=3)
    method = Method(options, size=None if pick == "baseline" else pick)
    return Job(source, setup, method, needed, RIDGE if pick == "baseline" else FORMULA)


def compare(source: Any, target: str, formula: Formula | str, **settings: Any) -> Result:
    """Judge a formula of your own as `fit` judges an evolved one. Of the search's settings, it takes only
    objective, depth and seed. Higher scores should go with the event, or with higher amounts.
    """
    return compare_job(source, target, formula, **settings).run()


def compare_job(source: Any, target: str, formula: Formula | str, **settings: Any) -> Job:
    setup, options = _settings(target, settings, ["objective", "depth", "seed"])
    formula = _formula(formula)
    return Job(source, setup, Method(options, typed=formula), formula.columns, FORMULA)


def _settings(target: str, settings: dict[str, Any], of_search: list[str]) -> tuple[Setup, Options]:
    of_setup = [field.name for field in fields(Setup) if field.name != "target"]
    if unknown := [name for name in settings if name not in of_setup + of_search]:
        raise GenmodelError(f"unknown setting {unknown[0]!r}: choose from {', '.join(of_setup + of_search)}")
    settings = {name: value for name, value in settings.items() if not (name == "style" and value is None)}
    setup, options = ({name: settings[name] for name in names if name in settings} for names in (of_setup, of_search))
    return Setup(target, **setup), Options(**options)


def _formula(formula: Formula | str) -> Formula:
    return formula if isinstance(formula, Formula) else Formula.parse(formula)
