"""Abalone: correlated inputs, principal components, and variables derived as ratios or by the search."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, scale

from experiments.studies.page import DATA, Page, errors, winner
from genmodel import FormulaTransformer, measure
from genmodel.report.figure import BLUE, Figure

PARTS = ["Shucked weight", "Viscera weight", "Shell weight"]
INPUTS = ["Volume", "Whole weight", *PARTS]
PUBLISHED = {
    "rows": "4173",
    "first component's share of the variance": "0.952821",
    "its smallest loading": "0.44",
    "its largest loading": "0.46",
    "its share among infants": "0.96287",
    "its share among adults": "0.92798",
}


def load() -> pd.DataFrame:
    shells = pd.read_csv(DATA / "abalone.csv")
    shells = shells[shells["Height"].between(0.001, 0.3, inclusive="neither")]
    return shells.assign(Volume=shells["Length"] * shells["Diameter"] * shells["Height"])


def figures(shells: pd.DataFrame) -> dict[str, Any]:
    infant = shells["Sex"] == "I"
    shares = [_components(rows).explained_variance_ratio_[0] for rows in (shells, shells[infant], shells[~infant])]
    loadings = np.abs(_components(shells).components_[0])
    return dict(zip(PUBLISHED, [len(shells), shares[0], loadings.min(), loadings.max(), *shares[1:]], strict=True))


def ratios(x: pd.DataFrame) -> pd.DataFrame:
    """Each part's share of the whole weight, and the shell against the meat."""
    made = {f"{part} / Whole weight": x[part] / x["Whole weight"] for part in PARTS}
    return pd.DataFrame(made | {"Shell weight / Shucked weight": x["Shell weight"] / x["Shucked weight"]})


def run(page: Page, shells: pd.DataFrame) -> None:
    page.say(
        "## Abalone",
        "Nash, Sellers, Talbot, Cawthorn and Ford (1994; UCI, CC BY 4.0), with 0.001 < height < 0.3. The inputs "
        "are the volume (length × diameter × height) and four weights, standardised for the components.",
    )
    page.reproduced(PUBLISHED, figures(shells))
    page.picture(_pictures(shells), "abalone", "The inputs' correlations, and the variance that components explain")

    x, y = shells[INPUTS], shells["Rings"]
    terms = FormulaTransformer().set_output(transform="pandas").fit_transform(x, y)
    page.say("The usual weight ratios, and terms evolved from the same inputs, each with its Gini for `Rings`:")
    rows = [
        (source, name, measure.gini(y, values))
        for source, variables in (("ratio", ratios(x)), ("evolved", terms))
        for name, values in variables.items()
    ]
    page.table(pd.DataFrame(rows, columns=["kind", "variable", "Gini"]))

    page.say(
        "Least squares of `Rings` on each set of variables, in five shuffled folds. Terms are evolved in each fold."
    )
    variables = {
        "evolved terms": [FormulaTransformer()],
        "ratios": [FunctionTransformer(ratios)],
        "ratios and the five inputs": [FunctionTransformer(lambda x: x.join(ratios(x)))],
        "first component": [StandardScaler(), PCA(1)],
        "all five components": [StandardScaler(), PCA()],
    }
    models = {name: make_pipeline(*steps, LinearRegression()) for name, steps in variables.items()}
    page.table(table := errors(models, x, y, KFold(5, shuffle=True, random_state=0)))
    page.say(winner(table, "RMSE"))


def _components(shells: pd.DataFrame) -> PCA:
    return PCA().fit(scale(shells[INPUTS]))


def _pictures(shells: pd.DataFrame) -> Figure:
    figure = Figure((9, 3.6), layout="constrained")
    heat, variance = figure.subplots(1, 2)
    correlations = shells[[*INPUTS, "Rings"]].corr()
    names = [name.removesuffix(" weight") for name in correlations]
    heat.imshow(correlations, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    heat.set(title="correlation", xticks=range(6), yticks=range(6), xticklabels=names, yticklabels=names)
    heat.grid(False)
    for (row, across), value in np.ndenumerate(correlations):
        heat.text(across, row, f"{value:.2f}", ha="center", va="center", color="white" if value > 0.6 else "black")
    variance.bar_label(variance.bar(range(1, 6), _components(shells).explained_variance_ratio_, color=BLUE), fmt="%.3f")
    variance.set(title="share of the variance", xlabel="component")
    return figure
