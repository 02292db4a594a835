"""Saving a search between two generations, and taking it up again."""

import hashlib
import pickle
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from genmodel.errors import GenmodelError
from genmodel.evolve.options import Objective, Options
from genmodel.evolve.space.data import Data
from genmodel.table.files import replacing, require_writable
from genmodel.version import __version__

_INTERVAL = 5.0  # seconds between saves


class Checkpoint:
    """A pickle of the search's state behind a fingerprint of its rows and options. It holds the sampled rows."""

    def __init__(self, path: str | Path, data: Data, options: Options) -> None:
        require_writable(path)
        self.path, self.given = Path(path), {"data": data, "options": options}
        self.header = b"genmodel checkpoint " + _fingerprint(data, options).encode() + b"\n"
        self.saved = time.perf_counter()

    def load(self) -> Any:
        if not self.path.exists():
            return None
        with self.path.open("rb") as file:
            if file.read(len(self.header)) != self.header:
                raise GenmodelError(
                    f"{self.path} is not a checkpoint of this search: the rows, the options or the version differ. "
                    "Remove it, or name another file"
                )
            given = self.given

            class Reader(pickle.Unpickler):
                def persistent_load(self, name: str) -> Any:
                    return given[name]

            return Reader(file).load()

    def due(self) -> bool:
        return time.perf_counter() - self.saved > _INTERVAL

    def save(self, state: Any) -> None:
        names = {id(value): name for name, value in self.given.items()}

        class Writer(pickle.Pickler):
            def persistent_id(self, value: Any) -> str | None:
                return names.get(id(value))

        with replacing(self.path) as scratch, scratch.open("wb") as file:
            file.write(self.header)
            Writer(file, pickle.HIGHEST_PROTOCOL).dump(state)
        self.saved = time.perf_counter()


def _fingerprint(data: Data, options: Options) -> str:
    evolution = replace(options.evolution, customize=None, callback=None, checkpoint=None)
    settings = {**vars(options), "evolution": evolution, "n_jobs": None}
    if isinstance(own := options.objective, Objective):
        settings["objective"] = getattr(own.function, "__qualname__", None), own.maximize
    levels = {name: category.levels for name, category in data.categories.items()}
    digest = hashlib.sha256(repr((__version__, settings, list(data.numbers), levels, data.evidence)).encode())
    cells = [number.cells for number in data.numbers.values()] + [
        category.codes for category in data.categories.values()
    ]
    for values in (data.target, *cells, *([] if data.weights is None else [data.weights])):
        digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()
