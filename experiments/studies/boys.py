"""Boys aged 10 and 13: logistic regression in two dimensions, on rows simulated from growth charts."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from experiments.studies.page import Page, classical, winner
from genmodel import Formula, FormulaClassifier, measure
from genmodel.report.figure import BLUE, INK, ORANGE, Figure

# By age: the count, the L, M and S of weight, and the mean and standard deviation of height.
CHARTS = {
    10: (120, -1.206688407, 32.08799062, 0.17892874, 138.561054, 6.614464),
    13: (80, -0.698166437, 45.81336172, 0.196662115, 156.113302, 7.808697),
}
INPUTS = ["weight", "height"]
PUBLISHED = {
    "intercept": "-98 to -44",
    "weight": "0.10 to 0.38",
    "height": "0.25 to 0.58",
    "P(13) at 45 kg and 150 cm": "0.72 to 0.97",
}


def load(seed: int = 0) -> pd.DataFrame:
    random, groups = np.random.default_rng(seed), []
    for age, (count, power, median, spread, mean, deviation) in CHARTS.items():
        weight = median * (1 + power * spread * random.standard_normal(count)) ** (1 / power)
        groups.append(pd.DataFrame({"weight": weight, "height": random.normal(mean, deviation, count), "age": age}))
    return pd.concat(groups, ignore_index=True)


def figures(boys: pd.DataFrame) -> dict[str, Any]:
    coefficients = classical(boys[INPUTS], boys["age"] == 13, binary=True).coefficients["coefficient"].to_numpy()
    return dict(zip(PUBLISHED, [*coefficients, measure.logistic(coefficients @ [1, 45, 150])], strict=True))


def run(page: Page, boys: pd.DataFrame) -> None:
    page.say(
        "## Boys aged 10 and 13",
        "120 boys of 10 and 80 of 13, simulated from growth-chart parameters. The original was not seeded (it gave "
        "0.190 weight + 0.371 height - 62.5, and a probability of 0.848), so only ranges can be checked.",
    )
    page.reproduced(PUBLISHED, figures(boys))

    x, y = boys[INPUTS], boys["age"] == 13
    evolved = FormulaClassifier().fit(x, y).formula_
    contours = _contours(
        boys, {"logistic regression": classical(x, y, binary=True).formula, "evolved formula": evolved}
    )
    page.picture(contours, "boys", "Where the probability of being 13 is 0.1, 0.5 and 0.9")

    page.say("The formula evolved on all rows, and the method's results in five shuffled folds:")
    page.code(evolved)
    folds, rows = StratifiedKFold(5, shuffle=True, random_state=0), []
    plain = LogisticRegression(alpha=1e-12, solver="newton-cholesky")
    for name, model in {"evolved formula": FormulaClassifier(), "logistic regression": plain}.items():
        log_odds = cross_val_predict(model, x, y, cv=folds, method="decision_function")
        rows.append((name, measure.auc(y, log_odds), measure.log_loss(y, measure.logistic(log_odds))))
    page.table(table := pd.DataFrame(rows, columns=["model", "AUC", "log loss"]))
    page.say(winner(table, "log loss"))


def _contours(boys: pd.DataFrame, formulas: dict[str, Formula]) -> Figure:
    figure = Figure((8.5, 3.6), layout="constrained")
    weight, height = np.meshgrid(*(np.linspace(boys[name].min(), boys[name].max(), 100) for name in INPUTS))
    for axes, (name, formula) in zip(figure.subplots(1, 2, sharey=True), formulas.items()):
        for (age, group), colour in zip(boys.groupby("age"), (ORANGE, BLUE)):
            axes.scatter(group["weight"], group["height"], s=8, color=colour, label=f"age {age}")
        chance = measure.logistic(formula({"weight": weight.ravel(), "height": height.ravel()}))
        axes.clabel(
            axes.contour(weight, height, chance.reshape(weight.shape), [0.1, 0.5, 0.9], colors=INK, linewidths=1)
        )
        axes.set(title=name, xlabel="weight, kg", ylabel="height, cm")
    axes.legend()
    return figure
