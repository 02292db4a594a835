"""One free-form tree, evolved by genmodel and by gplearn alike."""

import click
import numpy as np
import pandas as pd

from experiments.accuracy import peers
from experiments.accuracy.suite import Suite, on_suite, publish
from genmodel.runner.markdown import markdown

# gplearn's root and log are guarded, so ours are too.
SPELLINGS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "sqrt": "ssqrt", "log": "slog"}


@click.command()
@click.option("--population", default=1000, show_default=True)
@click.option("--generations", default=20, show_default=True)
@on_suite
def main(suite: Suite, population: int, generations: int) -> None:
    """The same population, generations, ten primitives and squared error, on binary targets too."""
    primitives = [SPELLINGS.get(name, name) for name in peers.GPLEARN_FUNCTIONS]
    ours = {"objective": "mse", "max_terms": 1, "primitives": primitives, "population": population}
    theirs = {"method": peers.gplearn, "metric": "mse", "population_size": population}
    results = suite.run(
        {"genmodel": ours | {"generations": generations}, "gplearn": theirs | {"generations": generations}}
    )

    figures = {
        name: results.summary.per_data(name) for name in ("gini", "rmse", "size", "seconds") if name in results.runs
    }
    table = pd.DataFrame({f"{name}, {who}": values[who] for name, values in figures.items() for who in values})
    table["speed-up"] = speed_up = table["seconds, gplearn"] / table["seconds, genmodel"]
    gini = figures["gini"]
    headline = (
        f"genmodel is {np.exp(np.log(speed_up).mean()):.1f} times as fast (geometric mean; "
        f"least {speed_up.min():.1f}). "
        f"Mean held-out Gini: {gini['genmodel'].mean():.3f} against {gini['gplearn'].mean():.3f}; "
        f"at least level on {(gini['genmodel'] >= gini['gplearn']).sum()} of {len(gini)} sets."
    )
    formats = {
        name: ".0f" if name.startswith("size") else ".1f" for name in table if name.startswith(("size", "speed"))
    }
    title = f"## One free-form tree: population {population:,}, {generations} generations"
    publish("race_gplearn", results, [title, headline, markdown(table.reset_index(names="set"), formats)])


if __name__ == "__main__":
    main()
