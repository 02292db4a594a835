"""NIST's 27 reference problems for nonlinear least squares: from the far start, with no start, and beside lmfit.

python -m experiments.forms.nist FOLDER [--seeds SEED...] [--repeats N]
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy import lmfit

from genmodel import FormulaRegressor, forms
from genmodel.evolve import Options
from genmodel.table.rows import Rows

_FUNCTIONS = {"exp": np.exp, "cos": np.cos, "sin": np.sin, "atan": np.arctan, "pi": np.pi}


class Reference:
    def __init__(self, folder: Path, entry: Any) -> None:
        self.name, self.text, self.rss = entry.name, entry.formula, entry.certified_rss
        self.values, self.errors, start = (
            np.array(json.loads(cell))
            for cell in (entry.certified_values, entry.certified_standard_errors, entry.start1)
        )
        self.start = {f"b{i + 1}": value for i, value in enumerate(start.tolist())}
        self.frame = pd.read_csv(folder / f"{self.name}.csv").astype(float)
        self.target = self.frame.pop("target").to_numpy()

    def from_start(self) -> forms.FittedForm:
        return forms.fit(forms.Form(self.text, self.start), Rows(self.frame, self.target, False))

    def is_reached_unaided(self, seed: int) -> bool:
        form = forms.Form(self.text, list(self.start))
        fitted = forms.fit(form, Rows(self.frame, self.target, False), Options(seed=seed))
        rss = np.sum((self.target - fitted.formula.evaluate(self.frame)) ** 2)
        return bool(rss < 1e-18 if self.name == "Lanczos1" else abs(rss / self.rss - 1) < 1e-3)

    def rival(self) -> Callable[[], np.ndarray]:
        """lmfit at its defaults, on a compiled NumPy function."""
        code, columns = compile(self.text, self.name, "eval"), {name: v.to_numpy() for name, v in self.frame.items()}

        def residual(params: Any) -> np.ndarray:
            return eval(code, _FUNCTIONS, columns | params.valuesdict()) - self.target  # noqa: S307

        def fitted() -> np.ndarray:
            with warnings.catch_warnings(action="ignore"):
                result = lmfit.minimize(residual, lmfit.create_params(**self.start), nan_policy="propagate")
            return np.array([each.value for each in result.params.values()])

        return fitted


def references(folder: Path) -> list[Reference]:
    return [Reference(folder, entry) for entry in pd.read_csv(folder / "index.csv").itertuples()]


def digits(found: Any, certified: np.ndarray) -> float:
    """The fewest correct significant digits."""
    worst = np.abs(np.asarray(found) / certified - 1).max()
    return float(np.clip(-np.log10(worst + 1e-300), 0, 11)) if np.isfinite(worst) else 0.0


def timed[T](work: Callable[[], T], repeats: int) -> tuple[T, float]:
    """The result, and the least CPU milliseconds that it took."""
    times = []
    for _ in range(repeats):
        began = time.process_time()
        result = work()
        times.append(1000 * (time.process_time() - began))
    return result, min(times)


def measured(reference: Reference, seeds: list[int], repeats: int) -> dict[str, Any]:
    fitted, ours = timed(reference.from_start, repeats)
    rival, theirs = timed(reference.rival(), repeats)
    estimator = FormulaRegressor(form=reference.text, params=reference.start)
    _, whole = timed(lambda: estimator.fit(reference.frame, reference.target), repeats)
    reached, unaided = timed(lambda: sum(map(reference.is_reached_unaided, seeds)), 1)
    return {
        "problem": reference.name,
        "digits": digits(fitted.constants["value"], reference.values),
        "error digits": digits(fitted.constants["standard_error"], reference.errors),
        "ms": ours,
        "estimator ms": whole,
        "lmfit digits": digits(rival, reference.values),
        "lmfit ms": theirs,
        "no start": reached / len(seeds),
        "no start ms": unaided / len(seeds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds index.csv and a file for each problem")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="for the fits with no start")
    parser.add_argument("--repeats", type=int, default=3, help="of each timed fit")
    given = parser.parse_args()
    table = pd.DataFrame([measured(each, given.seeds, given.repeats) for each in references(given.folder)])
    print(table.round(1).to_string(index=False))
    certified = (table["digits"] >= 4) & ((table["error digits"] >= 2) | (table["problem"] == "Lanczos1"))
    print(f"From the far start: {certified.sum()} of {len(table)}; lmfit {(table['lmfit digits'] >= 4).sum()}")
    print(f"With no start: {table['no start'].sum():.1f}, in a median {table['no start ms'].median():.0f} ms")
    for name in ("ms", "estimator ms"):
        ratios, total = table[name] / table["lmfit ms"], table[name].sum() / table["lmfit ms"].sum()
        print(
            f"{name} over lmfit's: median {ratios.median():.2f}, in all {total:.2f}; within 2 on {(ratios <= 2).sum()}"
        )


if __name__ == "__main__":
    main()
