"""The folder of finished runs. A run's record is written last and whole, so a run is either all there or absent."""

import json
from pathlib import Path

import numpy as np

from genmodel.errors import GenmodelError
from genmodel.runner.outputs import write_text
from genmodel.runner.run import Finished
from genmodel.table.files import replacing, require_writable


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            (folder / "runs").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise GenmodelError(f"cannot write to {folder}: {error.strerror}") from None
        require_writable(folder / "runs.csv")

    def path(self, key: str, suffix: str) -> Path:
        return self.folder / "runs" / f"{key}{suffix}"

    def save(self, key: str, finished: Finished) -> None:
        """A failure leaves only its traceback, so the run is tried again next time."""
        if finished.scores is None:
            write_text(self.path(key, ".error.txt"), finished.trace or finished.row["error"])
            return
        with replacing(self.path(key, ".scores.npy")) as scratch:
            np.save(scratch, finished.scores)
        if finished.model:
            write_text(self.path(key, ".model.json"), finished.model)
        record = {"row": finished.row, "history": finished.history, "parts": finished.parts}
        write_text(self.path(key, ".json"), json.dumps(record))
        self.path(key, ".error.txt").unlink(missing_ok=True)

    def load(self, key: str) -> Finished | None:
        """None if any of the run is absent or damaged."""
        try:
            record = json.loads(self.path(key, ".json").read_bytes())
            model = self.path(key, ".model.json").read_text("utf-8") if record["parts"] else None
            return Finished(**record, scores=np.load(self.path(key, ".scores.npy")), model=model)
        except OSError, EOFError, ValueError, KeyError, TypeError:
            return None
