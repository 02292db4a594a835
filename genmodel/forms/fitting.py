"""Fitting a form: its constants with their errors, and what the user must be told."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from deap import tools

from genmodel import glm
from genmodel.errors import counted, listed, quoted
from genmodel.evolve import Options, Outcome
from genmodel.evolve.outcome import Scale
from genmodel.forms import probabilities, setting
from genmodel.forms.estimate import Estimate
from genmodel.forms.form import Form
from genmodel.forms.model import FormModel
from genmodel.forms.open_parts import Filled, OpenForm, label
from genmodel.formula import Formula, Node
from genmodel.formula.tree import call, column, columns_of, parameter, substituted
from genmodel.table import families, offsets
from genmodel.table.rows import Rows
from genmodel.uncertainty import selection, thresholds
from genmodel.uncertainty.errors import Sampling, errors_of, table

_DEFAULTS = Options()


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
    """By least squares, or by maximum likelihood for an event or a family.

    `options` are for an open part. `start` is an earlier fit of the same form, and is not used if a part is open.
    """
    form.check(rows.frame.columns)
    rows, options = families.settled(rows), options or _DEFAULTS
    named = {column(name): parameter(i) for i, name in enumerate(form.names)}
    typed = {substituted(subject, named): clause for subject, clause in form.clauses.items()}
    tree = substituted(form.tree, named)
    with np.errstate(all="ignore"):
        clauses = setting.clauses_of(tree, typed, rows)
        index, notes = setting.informative(tree, clauses, typed, rows, len(named))
        rows = rows if len(index) == len(rows) else rows.take(index)
        if rows.binary and probabilities.is_probability(tree, clauses, form.parameters, rows):
            tree, clauses = probabilities.as_log_odds(tree, clauses)
            notes.append("The form lies between 0 and 1, so it was fitted as a probability. The score is its log-odds.")
        if rows.offset is not None and rows.offset not in form.columns:
            tree, clauses = (
                _with_offset(tree, column(rows.offset), rows),
                {**clauses, column(rows.offset): offsets.clause(rows)},
            )
        if form.is_open:
            filled = OpenForm(tree, clauses, form.parameters, rows, options).evolved()
        else:
            model = FormModel(tree, clauses, form.parameters, rows)
            earlier = {} if start is None else start.constants["value"].to_dict()
            filled = Filled(model, model.estimate(options.seed, earlier), {})
        return _reported(filled, notes)


def _with_offset(tree: Node, offset: Node, rows: Rows) -> Node:
    if not rows.distribution.exponential:
        return call("+", tree, offset)
    return call("exp", call("+", tree.args[0], offset)) if tree.op == "exp" else call("*", tree, call("exp", offset))


def _reported(filled: Filled, notes: list[str]) -> FittedForm:
    model, estimate, fillings = filled
    names, rows, theta, fit = filled.names, model.rows, estimate.theta, estimate.linearised
    errors = errors_of(fit, Sampling.of(rows), int(estimate.steps.sum()))
    spread, method = errors.spread(fit.free), errors.method
    for part, filling in fillings.items():
        places = filled.places(part)
        weights = {i: places[each.weight] for i, each in zip(places, filling.constants) if each.weight is not None}
        spread = selection.widened(spread, theta, weights, len(part.value))
        if weights:
            method = f"{errors.method} Those of the open part are widened, because the same rows chose its terms."
        if not columns_of(filling.tree):
            notes.append(f"The search found no effect for the open part {label(part)}.")
    spread[1:] += theta
    for place in np.flatnonzero(estimate.steps).tolist() if errors.freedom else ():
        spread[:, place] = thresholds.interval(
            model.problem, theta, int(model.numbers[place]), place, errors.dispersion
        )
    spread[1:] = spread[1:].clip(*model.bounds)
    spread[:, estimate.unsettled] = np.nan
    for place in np.flatnonzero(estimate.at_bound).tolist():
        notes.append(
            f"{quoted(names[place])} ended on its bound, {theta[place]:g}, so it has no standard error, and "
            "those of the other constants take it as fixed."
        )
    constants = table(names, theta, spread, [""] * len(theta), method)
    chi_squared = fit.pearson / errors.freedom if rows.sigma and errors.freedom > 0 else None
    problems = _problems(names, estimate, bool(np.isnan(errors.dispersion)))
    scale: Scale = "log-odds" if rows.binary else "amount"
    return FittedForm(model.formula(theta), scale, constants, chi_squared, tuple(notes), problems)


def _problems(names: list[str], estimate: Estimate, too_few_rows: bool) -> tuple[str, ...]:
    def named(which: np.ndarray) -> str:
        return listed([name for name, chosen in zip(names, which) if chosen], 12)

    problems = []
    if estimate.unsettled.any():
        cause = "a constant may have no finite best value"
        if estimate.problem.family is glm.LOGISTIC:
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
            f"With {counted(len(estimate.problem.target), 'row')}, none is left to measure the errors of "
            f"{listed(names, 12)}. Do not rely on these values."
        )
    return tuple(problems)
