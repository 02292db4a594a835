"""How often 95% intervals hold the truth, for given forms and for discovered formulas.

python -m experiments.forms.coverage [--simulations 1000] [--searches 200] [--seed 0]
"""

import argparse
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import special

from genmodel import Formula, forms, glm, uncertainty
from genmodel.evolve import Options, search
from genmodel.formula import printing, sums
from genmodel.formula.tree import constant
from genmodel.table.rows import Rows

type Draw = Callable[[np.random.Generator, pd.DataFrame, np.ndarray], Rows]  # rows about the true scores


def _normal(rng: np.random.Generator, frame: pd.DataFrame, scores: np.ndarray) -> Rows:
    return Rows(frame, scores + 0.2 * rng.normal(size=len(frame)), False)


def _stated(rng: np.random.Generator, frame: pd.DataFrame, scores: np.ndarray) -> Rows:
    sigma = 0.05 + 0.05 * scores
    return Rows(frame, scores + sigma * rng.normal(size=len(frame)), False, sigma**-2, sigma=True)


def _weighted(rng: np.random.Generator, frame: pd.DataFrame, scores: np.ndarray) -> Rows:
    noise = 0.1 * scores * rng.normal(size=len(frame))
    return Rows(frame, scores + noise, False, rng.uniform(0.3, 3, len(frame)), weight_kind="relative")


def _grouped(rng: np.random.Generator, frame: pd.DataFrame, scores: np.ndarray) -> Rows:
    groups = np.arange(len(frame)) // 6
    noise = rng.normal(size=groups.max() + 1)[groups] + rng.normal(size=len(frame))
    return Rows(frame, scores + 0.2 * noise, False, groups=groups)


def _events(rng: np.random.Generator, frame: pd.DataFrame, scores: np.ndarray) -> Rows:
    return Rows(frame, 1.0 * (rng.random(len(frame)) < special.expit(scores)), True)


def _counts(rng: np.random.Generator, frame: pd.DataFrame, scores: np.ndarray) -> Rows:
    return Rows(frame, 1.0 * rng.poisson(scores), False, family="poisson")


_SATURATION = "a * x / (b + x)", {"a": 5.0, "b": 0.5}
FORMS: dict[str, tuple[str, dict[str, float], int, Draw]] = {
    "saturation": (*_SATURATION, 20, _normal),
    "decay": ("a * exp(-b * x) + c", {"a": 5.0, "b": 1.0, "c": 1.0}, 40, _normal),
    "stated errors": (*_SATURATION, 20, _stated),
    "weights": (*_SATURATION, 200, _weighted),
    "groups": (*_SATURATION, 240, _grouped),
    "events": ("a + b * log(x)", {"a": -0.5, "b": 1.0}, 400, _events),
    "counts": (*_SATURATION, 200, _counts),
}
EFFECTS = (1.0, 0.3, 0.15, 0.1, 0.05, 0, 0, 0, 0, 0, 0, 0)  # of the columns that a search chooses from


def of_form(name: str, simulations: int, seed: int) -> pd.Series:
    """For each constant. The fit is not given the truth as its start, but half of it."""
    text, truth, count, draw = FORMS[name]
    rng, frame = np.random.default_rng(seed), pd.DataFrame({"x": np.resize(np.geomspace(0.1, 5, 20), count)})
    scores, true = Formula.parse(text)(frame.assign(**truth)), pd.Series(truth)
    form = forms.Form(text, (true / 2).to_dict())
    tables = (forms.fit(form, draw(rng, frame, scores)).constants for _ in range(simulations))
    return sum((table["low"] <= true) & (true <= table["high"]) for table in tables) / simulations


def of_searches(binary: bool, count: int, searches: int, seed: int) -> pd.DataFrame:
    """For the weights of cards, with plain and with widened intervals.

    A weight's truth is its value when the card's terms are fitted to the true means of many new rows.
    """
    rng, family, records = np.random.default_rng(seed), glm.LOGISTIC if binary else glm.NORMAL, []

    def drawn(size: int) -> tuple[pd.DataFrame, np.ndarray]:
        frame = pd.DataFrame(rng.normal(size=(size, len(EFFECTS)))).add_prefix("x")
        return frame, family.mean(frame.to_numpy() @ EFFECTS + 0.5 * np.maximum(frame["x0"].to_numpy(), 0))

    population, means = drawn(30_000)
    for number in range(searches):
        frame, mean = drawn(count)
        rows = Rows(frame, 1.0 * (rng.random(count) < mean) if binary else mean + rng.normal(size=count), binary)
        formula = search(rows, Options(style="additive", seed=seed + number)).formula
        terms = [term for _, term in sums.split(formula.tree).terms]
        matrix = formula.values(population, [constant(1), *terms])
        truths = glm.fit(matrix, glm.Deviance(family, means, np.ones(len(means))), tolerance=1e-9).beta[1:]
        tables = {kind: uncertainty.constants(formula, rows, kind == "widened") for kind in ("plain", "widened")}
        for term, truth in zip(terms, truths):
            own = {kind: table.loc[printing.show(term)] for kind, table in tables.items()}
            effect = "real" if EFFECTS[int(formula.part(term).columns[0][1:])] else "noise"
            records.append({"column": effect} | {kind: row.low <= truth <= row.high for kind, row in own.items()})
    table = pd.DataFrame(records)
    groups = pd.concat([table, table.assign(column="all")]).groupby("column")
    return groups.mean().assign(weights=groups.size())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=1000, help="of each form")
    parser.add_argument("--searches", type=int, default=200, help="of each kind of target")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    for name in FORMS if given.simulations else ():
        shares = of_form(name, given.simulations, given.seed)
        print(f"{name}: {', '.join(f'{constant} {share:.1%}' for constant, share in shares.items())}")
    for binary, count in ((False, 200), (True, 800)) if given.searches else ():
        print(f"\nCards for {'an event' if binary else 'an amount'}, on {count} rows")
        print(of_searches(binary, count, given.searches, given.seed).round(3).to_string())


if __name__ == "__main__":
    main()
