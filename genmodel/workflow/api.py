"""`fit`, `compare` and `refit`."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import fields, replace
from numbers import Integral
from typing import Any, Literal

from genmodel.errors import GenmodelError, GenmodelWarning
from genmodel.evolve.options import Options
from genmodel.formula import Formula, custom
from genmodel.model import Model, load
from genmodel.report.result import FORMULA, RIDGE
from genmodel.workflow.job import Job
from genmodel.workflow.method import Edit, Method
from genmodel.workflow.provenance import as_given
from genmodel.workflow.refitting import remembered
from genmodel.workflow.result import Result
from genmodel.workflow.setup import Setup

_OF_JUDGING = ["objective", "depth", "seed"]
_OF_REFIT = [*_OF_JUDGING, "increasing", "decreasing", "steps", "neutral_blanks"]


def fit(source: Any, target: str, *, pick: int | Literal["baseline"] | None = None, **settings: Any) -> Result:
    """Evolve a formula for `target`, or fit a `form`, and judge it against the baselines on rows that it never saw.

    `source` is a DataFrame or a path. `pick` takes the largest formula on the front with at most that many nodes, or
    the ridge baseline, as the model. The settings have the names of `genmodel fit`'s options:

    - the table: positive, drop, keep, weight, weight_kind, group, time, test, independent, population_rate, reading,
      exposure, offset, family, sigma, ordered
    - the decision: depth, cost, value
    - a form: form, params
    - the search: style, objective, max_nodes, max_terms, primitives, effort, max_time, increasing, decreasing, start,
      lock, ban, steps, neutral_blanks, stability, seed, n_jobs, evolution
    """
    return fit_job(source, target, pick=pick, **settings).run()


def fit_job(source: Any, target: str, **settings: Any) -> Job:
    own = ["pick", "form", "params", "stability"]
    setup, options = _settings(target, settings, [field.name for field in fields(Options)], own)
    pick, form, params, stability = map(settings.get, own)
    if pick not in (None, "baseline") and not (isinstance(pick, Integral) and int(pick) >= 1):
        raise GenmodelError(f'pick is a size in nodes or "baseline", not {pick!r}')
    if options.start is not None:
        options = replace(options, start=_formula(options.start))
    if pick is not None and form is not None:
        raise GenmodelError("a form has no other versions to pick from: leave out --pick")
    if pick == "baseline":
        for name in ("increasing", "decreasing", "lock", "ban", "steps", "neutral_blanks"):
            if getattr(options, name):
                raise GenmodelError(f"the baseline is not held to --{name.replace('_', '-')}, so it cannot be picked")
    if stability and (form is not None or pick == "baseline"):
        raise GenmodelError("--stability tells how often a search finds each line, so it needs an evolved formula")
    if note := custom.export_note(options.primitives or ()):
        warnings.warn(note, GenmodelWarning, stacklevel=3)
    method = Method.of(options, form, params, None if pick is None or pick == "baseline" else int(pick))
    return Job(source, setup, method, as_given(settings), RIDGE if pick == "baseline" else FORMULA)


def compare(source: Any, target: str, formula: Formula | str, **settings: Any) -> Result:
    """Judge a formula of your own as `fit` judges an evolved one. Of the search's settings, it takes only
    objective, depth and seed. Higher scores should go with the event, or with higher amounts.
    """
    return compare_job(source, target, formula, **settings).run()


def compare_job(source: Any, target: str, formula: Formula | str, **settings: Any) -> Job:
    setup, options = _settings(target, settings, _OF_JUDGING)
    return Job(source, setup, Method(options, typed=_formula(formula)), as_given(settings))


def refit(
    model: Model | str | os.PathLike[str],
    source: Any,
    *,
    without: Sequence[str] | str = (),
    with_: Sequence[str] | str = (),
    **settings: Any,
) -> Result:
    """Keep a model's terms, estimate its constants again on `source`, and judge it as `fit` would.

    `without` and `with_` are terms to take out and to put in. The target, the roles of the columns and the seed are
    the model's own, unless they are among the settings, which are those of `compare`. The model is not changed.
    """
    return refit_job(model, source, without=without, with_=with_, **settings).run()


def refit_job(model: Model | str | os.PathLike[str], source: Any, **settings: Any) -> Job:
    if not isinstance(model, Model | str | os.PathLike):
        raise GenmodelError(f"refit takes a model or its file's path, then the table, not a {type(model).__name__}")
    model, given = model if isinstance(model, Model) else load(os.fspath(model)), as_given(settings)
    if (target := settings.pop("target", None) or model.target) is None:
        raise GenmodelError("the model does not say what its target is: name that column with --target")
    edit = Edit(model.formula, *(_texts(name, settings.pop(name, ())) for name in ("without", "with_")))
    setup, options = _settings(target, remembered(model, target, edit, settings), _OF_REFIT)
    if model.roles.form is not None and not (edit.without or edit.added):
        method = Method.of(options, model.roles.form, model.roles.params)
    else:
        method = Method(options, edit=edit)
    return Job(source, setup, method, {name.rstrip("_"): value for name, value in given.items()}, earlier=model)


def _settings(
    target: str, settings: dict[str, Any], of_search: list[str], own: Sequence[str] = ()
) -> tuple[Setup, Options]:
    of_setup = [field.name for field in fields(Setup) if field.name != "target"]
    known = [*of_setup, *of_search, *own]
    if unknown := [name for name in settings if name not in known]:
        raise GenmodelError(f"unknown setting {unknown[0]!r}: choose from {', '.join(known)}")
    settings = {name: value for name, value in settings.items() if not (name == "style" and value is None)}
    setup, options = ({name: settings[name] for name in names if name in settings} for names in (of_setup, of_search))
    return Setup(target, **setup), Options(**options)


def _formula(formula: Formula | str) -> Formula:
    return formula if isinstance(formula, Formula) else Formula.parse(formula)


def _texts(name: str, terms: Any) -> tuple[str, ...]:
    terms = terms if isinstance(terms, list | tuple) else [terms]
    if not all(isinstance(term, str | Formula) for term in terms):
        raise GenmodelError(f"{name} takes a term as text, or a list of them")
    return tuple(map(str, terms))
