"""Fitting a form: its constants with their errors, and what the user must be told."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from deap import tools

from genmodel import glm
from genmodel.errors import GenmodelError, counted, listed, quoted
from genmodel.evolve import Options, Outcome
from genmodel.evolve.outcome import Scale
from genmodel.forms import setting
from genmodel.forms.estimate import Estimate
from genmodel.forms.form import Form
from genmodel.forms.model import FormModel
from genmodel.formula import Formula, Node
from genmodel.formula.tree import call, column, parameter, substituted
from genmodel.table import families
from genmodel.table.rows import Rows
from genmodel.uncertainty import thresholds
from genmodel.uncertainty.errors import Sampling, errors_of, table


@dataclass(frozen=True, eq=False)
class FittedForm:
    formula: Formula
    scale: Scale
    constants: pd.DataFrame  # by name: value, standard_error, low, high, line. NaN where there is no error
    chi2_per_dof: float | None  # under stated errors
    notes: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()  # constants that are not identified, or did not converge

    @property
    def method(self) -> str:
        return self.constants.attrs["method"]

    @property
    def outcome(self) -> Outcome:
        return Outcome(self.formula, self.scale, (self.formula,), tools.Logbook(), "converged")


def fit(form: Form, rows: Rows, options: Options | None = None, start: FittedForm | None = None) -> FittedForm:
    """By least squares, or by maximum likelihood for an event or a family. `start` is an earlier fit of the form."""
    form.check(rows.frame.columns)
    if form.is_open:
        raise GenmodelError("a form cannot have an open part")
    rows, seed = families.settled(rows), options.seed if options else 0
    named = {column(name): parameter(i) for i, name in enumerate(form.names)}
    typed = {substituted(subject, named): clause for subject, clause in form.clauses.items()}
    tree = _with_offset(substituted(form.tree, named), form, rows)
    with np.errstate(all="ignore"):
        clauses = setting.clauses_of(tree, typed, rows)
        index, notes = setting.informative(tree, clauses, typed, rows, len(named))
        model = FormModel(tree, clauses, form.parameters, rows if len(index) == len(rows) else rows.take(index))
        estimate = model.estimate(seed, {} if start is None else start.constants["value"].to_dict())
        return _reported(model, estimate, notes)


def _with_offset(tree: Node, form: Form, rows: Rows) -> Node:
    if rows.offset is None or rows.offset in form.columns:
        return tree
    offset = column(rows.offset)
    if not rows.distribution.exponential:
        return call("+", tree, offset)
    return call("exp", call("+", tree.args[0], offset)) if tree.op == "exp" else call("*", tree, call("exp", offset))


def _reported(model: FormModel, estimate: Estimate, notes: list[str]) -> FittedForm:
    rows, theta, fit = model.rows, estimate.theta, estimate.linearised
    errors = errors_of(fit, Sampling.of(rows), int(estimate.steps.sum()))
    spread = np.full((3, len(theta)), np.nan)
    spread[:, fit.free] = errors.standard * np.array([[1], [-errors.multiplier], [errors.multiplier]])
    spread[1:] += theta
    for place in np.flatnonzero(estimate.steps).tolist() if errors.freedom else ():
        spread[:, place] = thresholds.interval(model.problem, theta, model.numbers[place], place, errors.dispersion)
    spread[1:] = spread[1:].clip(*model.bounds)
    spread[:, estimate.unsettled] = np.nan
    for place in np.flatnonzero(estimate.at_bound).tolist():
        notes.append(
            f"{quoted(model.names[place])} ended on its bound, {theta[place]:g}, so it has no standard error, and "
            "those of the other constants take it as fixed."
        )
    constants = table(model.names, theta, spread, [""] * len(theta), errors.method.removesuffix(".") + ".")
    chi_squared = fit.pearson / errors.freedom if rows.sigma and errors.freedom > 0 else None
    problems = _problems(model, estimate, bool(np.isnan(errors.dispersion)))
    scale: Scale = "log-odds" if rows.binary else "amount"
    return FittedForm(model.formula(theta), scale, constants, chi_squared, tuple(notes), problems)


def _problems(model: FormModel, estimate: Estimate, too_few_rows: bool) -> tuple[str, ...]:
    def named(which: np.ndarray) -> str:
        return listed([name for name, chosen in zip(model.names, which) if chosen], 12)

    problems = []
    if estimate.unsettled.any():
        cause = "a constant may have no finite best value"
        if model.problem.family is glm.LOGISTIC:
            cause += ", as when a column separates the events from the other rows"
        problems.append(
            f"The fit did not converge in {named(estimate.unsettled)}: {cause}. Do not rely on these values. "
            "Try other starts, bounds, or a simpler form."
        )
    elif estimate.unidentified.any():
        problems.append(
            f"The form is not identified: these rows cannot determine {named(estimate.unidentified)}, as other values "
            "fit just as well. Do not rely on these values. Write a number in place of one, or use a simpler form."
        )
    if too_few_rows:
        problems.append(
            f"With {counted(len(model.rows), 'row')}, none is left to measure the errors of {listed(model.names, 12)}. "
            "Do not rely on these values."
        )
    return tuple(problems)
