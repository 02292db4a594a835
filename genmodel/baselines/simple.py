"""The simple baselines together, and which of them is best, as far as the training rows can tell."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from genmodel.baselines import linear, single
from genmodel.baselines.additive import Additive
from genmodel.baselines.design import Design
from genmodel.baselines.solver import Lasso
from genmodel.formula import Formula
from genmodel.table import families
from genmodel.table.rows import Rows


@dataclass(frozen=True, eq=False)
class Simple:
    powers: pd.Series  # each column's Gini alone, strongest first
    design: Design
    ridge: np.ndarray  # its coefficients in the design
    formulas: dict[str, Formula]  # ridge, lasso and best column
    raw: bool  # the best column's score is a mere order, which needs a calibration
    additive: Additive
    ginis: dict[str, float]  # out of fold, of the formulas and of "additive"

    @property
    def best(self) -> str:
        return max(self.ginis, key=self.ginis.__getitem__)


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
    ginis = {
        "ridge": problem.gini(ridge_choice),
        "lasso": problem.gini(lasso_choice),
        "best column": columns.out_of_fold,
        "additive": additive.out_of_fold,
    }
    return Simple(columns.powers, design, ridge, formulas, single.is_raw(rows), additive, ginis)
