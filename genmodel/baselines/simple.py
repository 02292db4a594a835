"""The simple baselines together, and which of them is best, as far as the training rows can tell."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from genmodel.baselines import linear, single
from genmodel.baselines.additive import Additive
from genmodel.baselines.design import Design
from genmodel.baselines.solver import Lasso, OutOfFold
from genmodel.formula import Formula
from genmodel.table import families
from genmodel.table.rows import Rows

_TIE = 0.005  # in Gini. Any rising curve ranks an amount as a line does, so within this the least error decides


@dataclass(frozen=True, eq=False)
class Simple:
    powers: pd.Series  # each column's Gini alone, strongest first
    design: Design
    ridge: np.ndarray  # its coefficients in the design
    formulas: dict[str, Formula]  # ridge, lasso and best column
    raw: bool  # the best column's score is a mere order, which needs a calibration
    additive: Additive
    ginis: dict[str, float]  # out of fold, of the formulas and of "additive"
    best: str


def fit(rows: Rows, seed: int, rival: Formula | None = None) -> Simple:
    """`rival` is the formula to be judged, whose levels the baselines may use however rare."""
    rows = families.settled(rows)
    columns = single.Columns(rows, seed)
    names = list(columns.powers.index)
    design = Design(rows, names, seed, rival)
    problem = design.problem
    ridge, ridge_choice = linear.validated_ridge(design)
    lasso_choice = problem.choose(Lasso, ridge)
    additive = Additive(rows, names, seed, rival)
    formulas = {
        "ridge": design.formula(ridge),
        "lasso": design.formula(problem.fit(lasso_choice.penalty, ridge)),
        "best column": single.best_column(rows, names[0], seed),
    }
    trials = {
        "ridge": problem.out_of_fold(ridge_choice),
        "lasso": problem.out_of_fold(lasso_choice),
        "best column": OutOfFold(columns.out_of_fold, math.inf),  # an order has no error
        "additive": additive.out_of_fold,
    }
    ginis = {name: trial.gini for name, trial in trials.items()}
    tied = [name for name, gini in ginis.items() if gini >= max(ginis.values()) - (0 if rows.binary else _TIE)]
    best = min(tied, key=lambda name: trials[name].loss)
    return Simple(columns.powers, design, ridge, formulas, single.is_raw(rows), additive, ginis, best)
