"""The example's data and models. Every figure is on the 18 rows that were fitted.

Data: Mazess, Peppler and Gibbons, American Journal of Clinical Nutrition 40 (1984). The analysis follows Bruce Ratner,
"A Phat Example of the GenIQ Model's Predictive Power". That article's figures come out only if PERCENT_FAT is
floor(FAT) / 10, which it does not state.
"""

from importlib.resources import files

import pandas as pd

from genmodel.baselines.linear import Regression, regress
from genmodel.evolve import search
from genmodel.evolve.options import Options
from genmodel.formula import Formula
from genmodel.table.rows import Rows

PUBLISHED = (
    Formula.parse("sin(AGE) - PERCENT_FAT"),
    Formula.parse("int(PERCENT_FAT) * int(0.1407257 * AGE) / AGE - int(PERCENT_FAT)"),
)


def people() -> pd.DataFrame:
    """The 18 adults, by ID: AGE, FAT, PERCENT_FAT and MALE."""
    with (files(__package__) / "phat.csv").open() as file:
        return pd.read_csv(file, index_col="ID").astype(float)


def regressions(data: pd.DataFrame) -> dict[str, Regression]:
    """The unpenalised fits: two of MALE, and two of PERCENT_FAT."""
    data = data.assign(AGE_MALE=data["AGE"] * data["MALE"])
    return {
        "logistic regression": regress(_rows(data, "MALE", ["AGE", "PERCENT_FAT"], binary=True)),
        "least squares": regress(_rows(data, "MALE", ["AGE", "PERCENT_FAT"])),
        "least squares on age": regress(_rows(data, "PERCENT_FAT", ["AGE"])),
        "least squares by sex": regress(_rows(data, "PERCENT_FAT", ["AGE", "MALE", "AGE_MALE"])),
    }


def evolve_sex(data: pd.DataFrame, seed: int = 0) -> Formula:
    """One free-form tree that ranks the men first, judged by AUC alone."""
    options = Options(objective="auc", max_terms=1, max_nodes=8, seed=seed)
    return search(_rows(data, "MALE", ["AGE", "PERCENT_FAT"], binary=True), options).formula


def evolve_fat(data: pd.DataFrame, seed: int = 0) -> Formula:
    """A weighted sum of terms for PERCENT_FAT, by the default search."""
    return search(_rows(data, "PERCENT_FAT", ["AGE", "MALE"]), Options(seed=seed)).formula


def _rows(data: pd.DataFrame, target: str, predictors: list[str], binary: bool = False) -> Rows:
    return Rows(data[predictors], data[target].to_numpy(), binary)
