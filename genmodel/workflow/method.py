"""How a formula comes about: evolved, typed, as a form with constants to fit, or as a model's terms fitted again."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from genmodel import forms, uncertainty
from genmodel.errors import GenmodelError, GenmodelWarning
from genmodel.evolve import search
from genmodel.evolve.options import Options
from genmodel.evolve.outcome import Outcome, Scale
from genmodel.evolve.refit import refit
from genmodel.evolve.space import steering
from genmodel.formula import Formula, Node, tree
from genmodel.formula.lines import style_of
from genmodel.record.model import Roles, Version
from genmodel.table.column import Column
from genmodel.table.rows import Rows
from genmodel.workflow import training
from genmodel.workflow.training import Progress

_STEERING = ("start", "lock", "ban", "steps", "increasing", "decreasing", "neutral_blanks")  # which need a search


@dataclass(frozen=True)
class Edit:
    """A fitted formula, and the terms to take out of it and to put in."""

    formula: Formula
    without: Sequence[str] = ()
    added: Sequence[str] = ()

    @property
    def columns(self) -> list[str]:
        """Those of the formula that are not taken out whole, and so are still read."""
        gone = {text.strip().strip("`") for text in self.without}
        return [name for name in self.formula.columns if name not in gone]


@dataclass(frozen=True, eq=False)
class Found:
    """A formula, the rows that it was fitted on, and what its method has to say of it."""

    rows: Rows
    version: Version
    outcome: Outcome | None = None  # None for a typed formula
    form: forms.FittedForm | None = None
    discovered: bool = False  # whether these rows chose its terms

    @property
    def interrupted(self) -> bool:
        return self.outcome is not None and self.outcome.stopped == "interrupt"

    def constants(self, options: Options) -> pd.DataFrame | None:
        """Each fitted constant with its standard error and interval. A typed formula has none."""
        if self.form is not None:
            return self.form.constants
        if self.outcome is None:
            return None
        line = self.version.calibration
        return uncertainty.constants(
            self.version.formula,
            self.rows,
            discovered=self.discovered,
            calibration=(line.intercept, line.slope) if self.outcome.scale == "raw" else None,
            neutral_blanks=options.neutral_blanks,
        )


@dataclass(frozen=True)
class Method:
    """At most one of `typed`, `form` and `edit` is given. With none, the formula is evolved."""

    options: Options
    typed: Formula | None = None
    size: int | None = None  # of the formula to pick from the front
    time: str | None = None  # a predictor that orders the rows, whose trend the baselines may carry on as a formula may
    form: forms.Form | None = None
    edit: Edit | None = None

    @classmethod
    def of(cls, options: Options, form: str | None = None, params: Any = None, size: int | None = None) -> Self:
        """A search, or the fit of a form."""
        if form is None:
            if params:
                raise GenmodelError("--param names a constant of a form: give the form with --form")
            return cls(options, size=size)
        parsed = forms.Form(form, params or ())
        if not parsed.is_open and (given := [name for name in _STEERING if getattr(options, name)]):
            raise GenmodelError(f"a form is fitted as it is written: leave out --{given[0].replace('_', '-')}")
        return cls(options, form=parsed)

    @property
    def evolves(self) -> bool:
        return self.typed is None and self.form is None and self.edit is None

    def columns(self, known: Collection[str]) -> list[str]:
        """Those that must be predictors, in a table that has the `known` ones."""
        options, edit = self.options, self.edit
        if self.form is not None:
            self.form.check(known)
        steering.Bans(options.ban, known)  # raises for a column that the table lacks
        formulas = (self.typed, self.form, options.start)
        named = steering.columns_named([*options.lock, *(edit.added if edit else ())], known)
        read = [name for each in formulas if each for name in _parsed(each).columns]
        return [*options.increasing, *options.decreasing, *named, *read, *(edit.columns if edit else ())]

    def suited(self, columns: Mapping[str, Column], rows: Rows, left_out: Collection[str] = ()) -> Self:
        """This method with levels spelled as the table's are, and without bans on columns that were left out."""
        known = [*rows.frame, *left_out]
        bans = zip(self.options.ban, steering.banned_columns(self.options.ban, known))
        options = replace(self.options, ban=tuple(ban for ban, names in bans if names.issubset(rows.frame)))
        return replace(self, options=options, typed=self.typed and _respelled(self.typed, columns))

    def fit(self, rows: Rows, progress: Progress | None = None, earlier: Found | None = None) -> Found:
        """`earlier` is this method's fit of other rows. It has given the warnings, and a form starts from it."""
        if self.typed is not None:
            return Found(rows, training.versions([self.typed], rows, raw=True)[0])
        if self.form is not None:
            fitted = forms.fit(self.form, rows, self.options, earlier.form if earlier else None)
            for problem in () if earlier else fitted.problems:
                warnings.warn(problem, GenmodelWarning, stacklevel=4)
            return Found(rows, Version(fitted.formula), fitted.outcome, fitted)
        if self.edit is not None:
            with warnings.catch_warnings(action="ignore" if earlier else None, category=GenmodelWarning):
                formula = refit(self.edit.formula, rows, self.options, self.edit.without, self.edit.added)
            scale: Scale = "log-odds" if rows.binary else "amount"
            outcome = Outcome(formula, scale, (formula,), None, "converged", style_of(formula.tree))
            return Found(rows, Version(formula), outcome)
        outcome = search(rows, self.options, progress)
        formula = outcome.formula
        if self.size is not None:
            formula = [outcome.front[0], *(other for other in outcome.front if other.size <= self.size)][-1]
        version = training.versions([formula], rows, raw=True)[0] if outcome.scale == "raw" else Version(formula)
        return Found(rows, version, outcome, discovered=True)

    def roles(self, **others: Any) -> Roles:
        """With what `refit` needs to repeat this method."""
        form = {"form": self.form.text, "params": tuple(self.form.params)} if self.form else {}
        return training.roles_of(self.options, **form, **others)


def _parsed(formula: Any) -> Formula | forms.Form:
    return formula if isinstance(formula, Formula | forms.Form) else Formula.parse(str(formula))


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
