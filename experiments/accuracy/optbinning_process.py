"""optbinning's side of `scorecards.optbinning`, for Python 3.14. It reads a pickled request and writes the answer."""

import contextlib
import pickle
import sys
import time
from importlib.metadata import version
from typing import Any

import pandas as pd
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression


def fit(cells: dict[str, list], target: list[int], categories: list[str]) -> dict[str, Any]:
    """Its defaults, but for blanks, which get their own weight of evidence as they would from a modeller."""
    start = time.perf_counter()
    card = Scorecard(BinningProcess(list(cells), categorical_variables=categories), LogisticRegression(max_iter=1000))
    card.fit(pd.DataFrame(cells), pd.Series(target), metric_missing="empirical")
    return {
        "model": pickle.dumps(card),  # which only this environment can load
        "seconds": time.perf_counter() - start,
        "bins": int((card.table("detailed")["Count"] > 0).sum()),
        "version": version("optbinning"),
    }


def predict(model: bytes, cells: dict[str, list]) -> list[float]:
    return pickle.loads(model).decision_function(pd.DataFrame(cells)).tolist()


if __name__ == "__main__":
    action, arguments = pickle.load(sys.stdin.buffer)
    with contextlib.redirect_stdout(sys.stderr):
        answer = fit(*arguments) if action == "fit" else predict(*arguments)
    pickle.dump(answer, sys.stdout.buffer)
