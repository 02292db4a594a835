"""Operon's side of `peers.operon`, for Python 3.14: it reads a pickled request, and writes a pickled answer."""

import pickle
import sys
import time
from importlib.metadata import version
from typing import Any

import numpy as np
from pyoperon.sklearn import SymbolicRegressor


def fit(x: np.ndarray, y: np.ndarray, settings: dict[str, Any], names: list[str] | None) -> dict[str, Any]:
    model, x, y = SymbolicRegressor(**settings), _writable(x), _writable(y)
    start, cpu = time.perf_counter(), time.process_time()
    model.fit(x, y)
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    return {
        "model": pickle.dumps(model.model_),  # which only this environment can load
        "formula": model.get_model_string(model.model_, 8, names),
        "size": model.stats_["model_length"],
        "seconds": seconds,
        "columns": {
            "cores": cpu / seconds,
            "generations": model.stats_["generations"],
            "full_size": model.stats_["model_complexity"],
            "pyoperon": version("pyoperon"),
        },
    }


def predict(model: bytes, x: np.ndarray) -> np.ndarray:
    return np.array(SymbolicRegressor().evaluate_model(pickle.loads(model), _writable(x)), float)


def _writable(values: np.ndarray) -> np.ndarray:
    """Operon refuses a read-only array."""
    return np.array(values, np.float64, order="F")


if __name__ == "__main__":
    action, arguments = pickle.load(sys.stdin.buffer)
    pickle.dump({"fit": fit, "predict": predict}[action](*arguments), sys.stdout.buffer)
