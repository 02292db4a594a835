"""The example as it is printed: blocks of lines, each yielded as soon as it is worked out."""

from collections.abc import Iterator

import pandas as pd

from genmodel import explain, measure
from genmodel.baselines.linear import Regression
from genmodel.demo.figures import PUBLISHED, evolve_fat, evolve_sex, people, regressions
from genmodel.formula import Formula
from genmodel.table.aligned import table

Blocks = Iterator[list[str]]


def story(seed: int = 0) -> Blocks:
    data = people()
    fits = regressions(data)
    yield [
        f"Age and fat: {len(data)} adults, {data['MALE'].sum():.0f} of them men (Mazess, Peppler and Gibbons, 1984).",
        "The analysis follows Bruce Ratner's \"A Phat Example of the GenIQ Model's Predictive Power\".",
        "PERCENT_FAT is floor(FAT) / 10, as we infer from that article's figures.",
    ]
    yield from _sex(data, fits, seed)
    yield from _fat(data, fits, seed)
    yield [
        f"{len(data)} rows prove little. Every figure here is on the rows that were fitted, and on so few a search can",
        "often rank shuffled labels perfectly too. For a verdict on rows that the search never saw, run:",
        "  genmodel fit FILE --target COLUMN --report report.html",
    ]


def _sex(data: pd.DataFrame, fits: dict[str, Regression], seed: int) -> Blocks:
    yield _heading("1. Which are the men? MALE from AGE and PERCENT_FAT")
    linear = {name: fits[name] for name in ("logistic regression", "least squares")}
    evolved = evolve_sex(data, seed)
    free = {"article's formula 1": PUBLISHED[0], "article's formula 2": PUBLISHED[1], "evolved just now": evolved}
    formulas = {name: fit.formula for name, fit in linear.items()} | free
    texts = {name: _equation(fit) for name, fit in linear.items()} | {name: f.expression for name, f in free.items()}
    yield table(pd.DataFrame({"": texts}), index=True, left=("",))[1:]

    male, women = data["MALE"].to_numpy(), data[data["MALE"] == 0]
    pairs = len(women) * (len(data) - len(women))
    figures = explain.side_by_side(list(formulas.values()), data, male).set_axis(list(formulas))
    cells = {
        "size": figures["size"],
        "AUC": ((figures["gini"] + 1) / 2).map(lambda auc: f"{auc:.3f} ({auc * pairs:g}/{pairs})"),
        "distinct scores": figures["distinct"],
        "variation among women": [f"{explain.variation(formula(women)):.2%}" for formula in formulas.values()],
    }
    yield table(pd.DataFrame(cells), index=True)

    branches = [branch for f in (PUBLISHED[0], evolved) for branch in explain.branches(f).values() if branch != f]
    rankers = {
        **{f"{name}, lowest first": Formula.parse(f"-{name}") for name in ("AGE", "PERCENT_FAT")},
        **{branch.expression: branch for branch in branches},
        **formulas,
    }
    orders = {name: _order(data, formula) for name, formula in rankers.items()}
    yield [
        "IDs in rank order, by each input, branch and model; * is a man",
        *table(pd.DataFrame({"": orders}), index=True)[1:],
    ]

    tree, program = explain.drawing(evolved).split("\n"), explain.program(evolved).split("\n")
    beside = pd.DataFrame({"The evolved tree   ": pd.Series(tree), "As a program (x / 0 is 1)": pd.Series(program)})
    yield table(beside.fillna(""), left=tuple(beside))
    yield [
        "Importance, variables taken jointly",
        *table(pd.DataFrame({"": {name: _shares(f, data) for name, f in free.items()}}), index=True, left=("",))[1:],
    ]


def _fat(data: pd.DataFrame, fits: dict[str, Regression], seed: int) -> Blocks:
    yield _heading("2. How does fat go with age, and does that differ by sex? PERCENT_FAT from AGE and MALE")
    evolved = evolve_fat(data, seed)
    models = {
        name: (fits[name].formula, _equation(fits[name])) for name in ("least squares on age", "least squares by sex")
    }
    models["evolved just now"] = evolved, evolved.expression
    data = data.assign(AGE_MALE=data["AGE"] * data["MALE"])
    cells = {
        name: {
            "R²": f"{measure.r2(data['PERCENT_FAT'], formula(data)):.4f}",
            "": text.replace("AGE_MALE", "AGE * MALE"),
        }
        for name, (formula, text) in models.items()
    }
    yield table(pd.DataFrame(cells).T, index=True, left=("",))


def _heading(title: str) -> list[str]:
    return [title, "-" * len(title)]


def _equation(fit: Regression) -> str:
    (_, intercept), *terms = fit.coefficients["coefficient"].items()
    return " ".join([f"{intercept:.7g}", *(f"{'-' if b < 0 else '+'} {abs(b):.6g} * {term}" for term, b in terms)])


def _order(data: pd.DataFrame, formula: Formula) -> str:
    ranked = explain.rank_order(data.reset_index(), formula)
    return " ".join(f"{person:>2}{'*' if male else ' '}" for person, male in zip(ranked["ID"], ranked["MALE"]))


def _shares(formula: Formula, data: pd.DataFrame) -> str:
    importance = explain.importance(formula, data, data["MALE"].to_numpy())
    return ", ".join(f"{row.column} {row.share:.0%}" for row in importance.itertuples())
