"""Body fat: least squares, ridge and the lasso under cross-validation."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, RidgeCV, lars_path
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
lazy from faraway.datasets import fat

from experiments.studies.page import Page, classical, errors, winner
from genmodel import FormulaRegressor
from genmodel.report.figure import BLUE, MUTED, Figure

GIRTHS = ["neck", "chest", "abdomen", "hip", "thigh", "knee", "ankle", "biceps", "forearm", "wrist"]
INPUTS = ["age", "weight", "height", *GIRTHS]
FOUR = ["height", "age", "abdomen", "wrist"]
PENALTIES = np.logspace(-2, 1, 100)
PUBLISHED = {
    "on abdomen: slope": "0.615889",
    "on abdomen: its standard error": "0.027346",
    "on abdomen: intercept": "-37.991",
    "on abdomen: the intercept's standard error": "2.541",
    "on abdomen: 5-fold MAE": "3.620",
    "on all 13: 5-fold MAE": "3.353",
    "ridge on all 13: 5-fold MAE": "3.302",
    "lasso: first to enter": "abdomen, height",
    "lasso: next two": "age, wrist",
    "ridge on those four: 10-fold MAE": "3.291",
    "ridge at height 71, age 31, abdomen 88, wrist 17.5": "16.166",
}


def load() -> pd.DataFrame:
    men = fat.load().rename(columns={"abdom": "abdomen"})
    return men.set_axis(men.index + 1).drop([39, 42, 182])[[*INPUTS, "brozek"]]


def figures(men: pd.DataFrame) -> dict[str, Any]:
    def mae(model: Any, columns: list[str], folds: int) -> float:
        x, y = scale(men[columns]), men["brozek"] - men["brozek"].mean()
        return -cross_val_score(model, x, y, cv=folds, scoring="neg_mean_absolute_error").mean()

    line = classical(men[["abdomen"]], men["brozek"]).coefficients[["coefficient", "standard_error"]]
    entered = list(_lasso_path(men))
    centred = RidgeCV(PENALTIES, fit_intercept=False)
    values = [
        *line.loc["abdomen"],
        *line.loc["(intercept)"],
        mae(LinearRegression(), ["abdomen"], 5),
        mae(LinearRegression(), INPUTS, 5),
        mae(centred, INPUTS, 5),
        ", ".join(entered[:2]),
        ", ".join(sorted(entered[2:4])),
        mae(centred, FOUR, 10),
        _ridge().fit(men[FOUR].to_numpy(), men["brozek"]).predict([[71, 31, 88, 17.5]])[0],
    ]
    return dict(zip(PUBLISHED, values, strict=True))


def run(page: Page, men: pd.DataFrame) -> None:
    page.say(
        "## Body fat",
        "252 men (Penrose, Nelson and Fisher, 1985; free for non-commercial use, loaded from the package `faraway`), "
        "less cases 39, 42 and 182. The target is `brozek`, the percentage of fat, and the inputs are age, weight, "
        "height and ten girths. Folds are not shuffled. The last figure is good to about the MAE above it.",
        "The published ridge errors come from centring on all rows and fitting no intercept, which lets each fold see "
        "the overall mean. The comparison below centres within each fold, so its ridge does a little worse.",
    )
    page.reproduced(PUBLISHED, figures(men))
    page.picture(_pairs(men[["brozek", *FOUR]]), "body_pairs", "The target and four inputs, pair by pair")
    page.picture(_fit_and_path(men), "body_fit", "The line on abdomen, its residuals, and the lasso path")

    x, y = men[INPUTS], men["brozek"]
    page.say("The formula evolved on all rows, and the method's errors, pooled over the same five folds:")
    page.code(FormulaRegressor().fit(x, y).formula_)
    models = {"evolved formula": FormulaRegressor(), "least squares": LinearRegression(), "ridge": _ridge()}
    page.table(table := errors(models, x, y, KFold(5)))
    page.say(winner(table, "MAE"))


def _ridge() -> Any:
    return make_pipeline(StandardScaler(), RidgeCV(PENALTIES))


def _lasso_path(men: pd.DataFrame) -> pd.DataFrame:
    """Standardised coefficients by falling penalty, the columns in their order of entry."""
    penalties, _, path = lars_path(scale(men[INPUTS]), scale(men["brozek"].to_numpy()), method="lasso")
    table = pd.DataFrame(path.T, penalties, INPUTS)
    return table.iloc[:, np.argsort((path != 0).argmax(axis=1), kind="stable")]


def _pairs(table: pd.DataFrame) -> Figure:
    figure = Figure((7, 6.5), layout="constrained")
    grid = figure.subplots(table.shape[1] - 1, table.shape[1] - 1, sharex="col", sharey="row")
    for (row, across), axes in np.ndenumerate(grid):
        x, y = table.columns[across], table.columns[row + 1]
        axes.scatter(table[x], table[y], s=4, color=BLUE)
        axes.set(xlabel=x, ylabel=y, visible=across <= row)
        axes.label_outer()
    return figure


def _fit_and_path(men: pd.DataFrame) -> Figure:
    figure = Figure((10, 3.2), layout="constrained")
    fit, residuals, lasso = figure.subplots(1, 3)
    line = classical(men[["abdomen"]], men["brozek"]).formula(men)
    for axes, title, offset in ((fit, "brozek", 0), (residuals, "residual", line)):
        axes.scatter(men["abdomen"], men["brozek"] - offset, s=6, color=BLUE)
        axes.plot(men["abdomen"], line - offset, color=MUTED)
        axes.set(title=title, xlabel="abdomen")
    path = _lasso_path(men).iloc[:-1].rename(index=np.log10)  # the last penalty is 0
    lasso.plot(path.iloc[:, 4:], color=MUTED, linewidth=0.6)
    lasso.legend(lasso.plot(path.iloc[:, :4]), path.columns[:4], loc="center right")
    lasso.set(title="standardised coefficient", xlabel="log10 of the lasso's penalty")
    lasso.invert_xaxis()
    return figure
