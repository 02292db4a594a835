"""Age and fat: a formula that tells men from women, and how little 18 rows prove."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from experiments.studies.page import Page, classical
from genmodel import Formula, demo, explain, measure
from genmodel.report import tree
from genmodel.report.figure import BLUE, ORANGE, panel
from genmodel.table.rows import Rows
from genmodel.workflow.training import calibrate

INPUTS = ["AGE", "PERCENT_FAT"]
PUBLISHED = {
    "logistic: intercept": "11.09135",
    "logistic: AGE": "0.00940161",
    "logistic: PERCENT_FAT": "-4.939337",
    "logistic: first six IDs": "3, 1, 4, 8, 6, 7",
    "logistic: pairs in order, of 56": "54",
    "least squares: intercept": "1.27967",
    "least squares: AGE": "-0.00329",
    "least squares: PERCENT_FAT": "-0.32127",
    "least squares: pairs in order, of 56": "53",
    "fat on age: intercept": "0.21607",
    "fat on age: AGE": "0.05613",
    "fat on age: R²": "0.6371",
    "fat by sex: intercept": "1.89424",
    "fat by sex: AGE": "0.02553",
    "fat by sex: MALE": "-2.90971",
    "fat by sex: AGE_MALE": "0.05694",
    "fat by sex: R²": "0.8036",
    "formula 1: pairs in order, of 56": "56",
    "formula 1: the same, on FAT": "54",
    "formula 1: ID 3": "0.2563759",
    "formula 1: ID 4": "-0.7436241",
    "formula 1: women's variation, %": "23.07564",
    "formula 1: importance": "PERCENT_FAT, AGE",
    "formula 2: pairs in order, of 56": "56",
    "formula 2: IDs that score 0": "1, 3",
    "formula 2: women's variation, %": "22.96557",
}


def load() -> pd.DataFrame:
    return demo.people()


def figures(people: pd.DataFrame) -> dict[str, Any]:
    male, fits = people["MALE"].to_numpy(), demo.regressions(people)
    labels = dict(zip(["logistic", "least squares", "fat on age", "fat by sex"], fits.values()))
    formulas = {name: fit.formula for name, fit in labels.items()} | dict(
        zip(["formula 1", "formula 2"], demo.PUBLISHED)
    )
    scores = people[[]].assign(
        **{name: f(people.assign(AGE_MALE=people["AGE"] * male)) for name, f in formulas.items()}
    )

    found: dict[str, Any] = {}
    for name, fit in labels.items():
        found |= {f"{name}: {term.strip('()')}": value for term, value in fit.coefficients["coefficient"].items()}
    for name in ("fat on age", "fat by sex"):
        found[f"{name}: R²"] = measure.r2(people["PERCENT_FAT"], scores[name])
    for name in ("logistic", "least squares", "formula 1", "formula 2"):
        found[f"{name}: pairs in order, of 56"] = 56 * measure.auc(male, scores[name])
    for name in ("formula 1", "formula 2"):
        found[f"{name}: women's variation, %"] = 100 * explain.variation(scores[name].to_numpy()[male == 0])
    on_fat = demo.PUBLISHED[0](people.assign(PERCENT_FAT=people["FAT"]))
    return found | {
        "logistic: first six IDs": _listed(scores["logistic"].nlargest(6).index),
        "formula 1: the same, on FAT": 56 * measure.auc(male, on_fat),
        "formula 1: ID 3": scores.at[3, "formula 1"],
        "formula 1: ID 4": scores.at[4, "formula 1"],
        "formula 1: importance": _listed(explain.importance(demo.PUBLISHED[0], people, male)["column"]),
        "formula 2: IDs that score 0": _listed(scores.index[scores["formula 2"] == 0]),
    }


def run(page: Page, people: pd.DataFrame, shuffles: int = 20) -> None:
    page.say(
        "## Age and fat",
        "18 adults (Mazess, Peppler and Gibbons, *American Journal of Clinical Nutrition* 40, 1984), analysed in "
        "Bruce Ratner's \"A Phat Example of the GenIQ Model's Predictive Power\". Its figures come out only "
        "with `PERCENT_FAT = floor(FAT) / 10`, which it does not state: we inferred it. It prints the logistic "
        "intercept as 11.0912, and the least-squares fits are ours. These figures are all on the fitted rows.",
    )
    page.reproduced(PUBLISHED, figures(people))
    page.picture(_by_sex(people), "fat_by_sex", "Fat against age, with a line for each sex")

    formulas = dict(zip(["formula 1", "formula 2", "evolved"], [*demo.PUBLISHED, demo.evolve_sex(people)]))
    page.say("### The article's two formulas, and ours", "Each as a tree and as a program, in which `x / 0` is 1.")
    for name, formula in formulas.items():
        page.say(f"**{name.capitalize()}:** `{formula.expression}`")
        page.picture(tree.draw(formula), f"fat_{name.replace(' ', '_')}", f"{name.capitalize()}, as a tree")
        page.code(explain.program(formula))
    page.say("By size, and by how finely their scores tell the 18 people apart:")
    page.table(explain.side_by_side(list(formulas.values()), people, people["MALE"].to_numpy()))

    page.say("### Rank order", "IDs from the highest value to the lowest, men marked M. Tied rows are in order of ID.")
    branches = {part.expression: part for whole in demo.PUBLISHED for part in explain.branches(whole).values()}
    orders = {name: name for name in INPUTS} | branches | {"logistic": _logistic(people)} | formulas
    named = people.assign(who=[f"{id_}{'M' * int(male)}" for id_, male in people["MALE"].items()])
    rows = [(name, " ".join(explain.rank_order(named, by)["who"])) for name, by in orders.items()]
    page.table(pd.DataFrame(rows, columns=["by", "order"]))

    page.say(
        "### What 18 rows prove",
        f"The labels were shuffled {shuffles} times, which leaves nothing to find. Then each person was left out in "
        "turn, and given a probability by a model fitted to the other 17.",
    )
    methods = {"evolved formula": demo.evolve_sex, "logistic regression": _logistic}
    rows = [(name, *shuffled(fit, people, shuffles), *left_out(fit, people)) for name, fit in methods.items()]
    names = ["model", "shuffles ranked perfectly", "mean AUC on shuffles", "leave-one-out AUC", "wrong, of 18"]
    page.table(pd.DataFrame(rows, columns=names))


def shuffled(fit: Callable[[pd.DataFrame], Formula], people: pd.DataFrame, count: int) -> tuple[int, float]:
    """How many sets of meaningless labels a method ranks perfectly, and its mean AUC on them."""
    random = np.random.default_rng(0)
    tables = [people.assign(MALE=random.permutation(people["MALE"])) for _ in range(count)]
    aucs = np.array([measure.auc(table["MALE"], fit(table).evaluate(table)) for table in tables])
    return int((aucs == 1).sum()), aucs.mean()


def left_out(fit: Callable[[pd.DataFrame], Formula], people: pd.DataFrame) -> tuple[float, int]:
    """The AUC, and the count of wrong calls. Trees share no scale, so each is calibrated on its own 17 rows."""
    log_odds = pd.Series(np.nan, people.index)
    for id_ in people.index:
        others = people.drop(id_)
        scores = pd.Series(fit(others).evaluate(people), people.index)
        line = calibrate(scores.drop(id_).to_numpy(), Rows(others, others["MALE"].to_numpy(), binary=True))
        log_odds[id_] = line.intercept + line.slope * scores[id_]
    return measure.auc(people["MALE"], log_odds), int(((log_odds > 0) != (people["MALE"] == 1)).sum())


def _logistic(people: pd.DataFrame) -> Formula:
    return classical(people[INPUTS], people["MALE"], binary=True).formula


def _by_sex(people: pd.DataFrame) -> Any:
    figure, axes = panel("PERCENT_FAT", "AGE")
    for (_, group), label, colour in zip(people.groupby("MALE"), ("women", "men"), (ORANGE, BLUE)):
        axes.scatter(group["AGE"], group["PERCENT_FAT"], color=colour, label=label)
        axes.plot(group["AGE"], classical(group[["AGE"]], group["PERCENT_FAT"]).formula(group), color=colour)
    axes.legend()
    return figure


def _listed(items: Any) -> str:
    return ", ".join(map(str, items))
