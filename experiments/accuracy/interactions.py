"""Does a formula's interaction mean anything? On real columns with a planted truth, and between two seeds."""

import itertools
from pathlib import Path

import click
import numpy as np
import pandas as pd

import genmodel
from experiments.accuracy.suite import commas, load, tables
from genmodel.formula import Formula
from genmodel.measure import logistic

ROWS = 4000
_SHAPES = (
    lambda u, z: z,
    lambda u, z: np.sqrt(z - z.min()),
    lambda u, z: np.minimum(z, 0.3),
    lambda u, z: np.maximum(z, 0),
    lambda u, z: (u - 0.5) ** 2,
    lambda u, z: u > 0.6,
)
_FACTORS = (lambda u, z: u > 0.5, lambda u, z: z)


def pairs(formula: Formula) -> set[frozenset[str]]:
    """The pairs of columns that share a term."""
    return {frozenset(pair) for term in formula.terms for pair in itertools.combinations(term.columns, 2)}


def planted(frame: pd.DataFrame, seed: int, interacting: bool) -> tuple[pd.DataFrame, np.ndarray, frozenset[str]]:
    """A sum of four columns' effects, as an amount or as log-odds; and perhaps a product of two, as strong as one."""
    random = np.random.default_rng(seed)
    frame = frame.sample(min(len(frame), ROWS), random_state=seed).reset_index(drop=True)
    names = random.choice(amounts(frame), 4, replace=False)
    filled = [frame[name].fillna(frame[name].median()) for name in names]
    scaled = [(values.rank(pct=True).to_numpy(), _standard(values.to_numpy()).clip(-3, 3)) for values in filled]
    total = sum(random.choice((-1, 1)) * _standard(random.choice(_SHAPES)(*column)) for column in scaled)
    if interacting:
        total += _standard(np.prod([_standard(random.choice(_FACTORS)(*column)) for column in scaled[:2]], axis=0))
    total = _standard(total)
    if seed % 2:
        return frame, random.random(len(frame)) < logistic(2 * total - 1), frozenset(names[:2])
    return frame, 50 + 10 * total + random.normal(0, 5, len(frame)), frozenset(names[:2])


def amounts(frame: pd.DataFrame) -> list[str]:
    numbers = frame.select_dtypes("number").items()
    return [name for name, values in numbers if values.nunique() > 20 and values.value_counts(True).iloc[0] < 0.3]


def found(frame: pd.DataFrame, target: np.ndarray, seed: int, **options: object) -> set[frozenset[str]]:
    kind = genmodel.FormulaClassifier if len(np.unique(target)) == 2 else genmodel.FormulaRegressor
    return pairs(kind(random_state=seed, n_jobs=1, **options).fit(frame, target).formula_)


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - np.mean(values)) / (np.std(values) or 1)


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--seed", default=0, help="The first seed. Tune on 100 and up.")
@click.option("--style", default="auto", show_default=True)
@click.option("--sets", default="", callback=commas, help="Names, with commas.  [default: all]")
@click.option("--only", type=click.Choice(["planted", "seeds"]))
def main(folder: Path, seed: int, style: str, sets: list[str], only: str | None) -> None:
    """Count the invented and the found interactions, and the pairs that two seeds' splits agree on."""
    data = {name: load(file) for name, file in tables(folder, sets).items()}
    hosts = [(name, own.frame) for name, own in data.items() if len(amounts(own.frame)) >= 4]
    for interacting, count in ((False, 20), (True, 10)) if only != "seeds" else ():
        hits = 0
        for number, (name, frame) in zip(range(seed, seed + count), itertools.cycle(hosts)):
            frame, target, truth = planted(frame, number, interacting)
            own = found(frame, target, number, style=style)
            hits += (hit := truth in own if interacting else bool(own))
            if hit != interacting:
                click.echo(f"{name}, seed {number}: {[*map(sorted, own)]}")
        click.echo(f"{'Found the planted' if interacting else 'Invented an'} interaction: {hits} of {count}")
    agreed = {"cards": [0, 0], "all": [0, 0]}
    for name, own in data.items() if only != "planted" else ():
        rows = own.frame.assign(target=own.target)
        results = [genmodel.fit(rows, "target", seed=s, style=style, n_jobs=1) for s in (seed, seed + 1)]
        first, second = (pairs(result.formula) for result in results)
        styles = [result.style for result in results]
        click.echo(
            f"{name}, {' and '.join(styles)}: {len(first & second)} of {len(first)} and {len(second)} pairs agree"
        )
        for counts in [agreed["all"], *[agreed["cards"]] * ("free" not in styles)]:
            counts[0] += 2 * len(first & second)
            counts[1] += len(first) + len(second)
    for kind, (both, every) in agreed.items() if only != "planted" else ():
        click.echo(f"Pairs that the other seed has too, on {kind}: {both} of {every}")


if __name__ == "__main__":
    main()
