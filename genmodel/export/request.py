"""What is to be exported, in the terms that every target's writer needs."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from genmodel.errors import GenmodelWarning
from genmodel.export.code import Code
from genmodel.export.guards import Value
from genmodel.export.language import Language
from genmodel.export.lowering import Lowering
from genmodel.export.names import remark
from genmodel.formula import Node, printing, sums
from genmodel.record.model import Calibration, ModelRecord
from genmodel.table.options import ReadOptions
from genmodel.version import __version__


@dataclass(frozen=True)
class Request:
    model: ModelRecord
    dialect: str = "postgres"
    table: str = "data"
    terms: bool = False
    steps: bool = False
    rows: Any = None
    reading: ReadOptions | None = None
    score_name: str = "score"

    @cached_property
    def outputs(self) -> dict[str, Node]:
        tree = self.model.formula.tree
        if self.terms:
            return {f"term_{i}": term for i, (_, term) in enumerate(sums.split(tree).terms, 1)}
        return {self.score_name: tree}

    @property
    def calibrated(self) -> str | None:
        """The name of the output that follows from the score, if there is one."""
        if self.terms or not (self.model.binary or self.model.calibration != Calibration()):
            return None
        name = "probability" if self.model.binary else "prediction"
        return name if self.score_name == "score" else f"{self.score_name}_{name}"

    def lowering(self, language: Language, cells: Mapping[str, Code], rows: Any = None) -> Lowering:
        lowering = Lowering(language, self.model.formula, self.model.used, cells, rows)
        lowering.every_step = self.steps
        return lowering

    def calibration(self, lowering: Lowering, score: Code) -> Code:
        """The calibrated output, from code that gives the score."""
        value = Value(score, lowering.value(self.model.formula.tree).facts)
        lowering.every_step = False
        return lowering.calibrated(value, self.model.calibration, self.model.binary).code

    def heading(self, names: Mapping[str, str] | None = None, warn: bool = False) -> list[str]:
        """The lines of the opening comment. If the user must rename a column to match, that is also warned of."""
        model = self.model
        lines = [f"Written by genmodel {__version__} from a formula of size {model.formula.size}."]
        if model.target is not None:
            lines.append(f"Target: {remark(model.target)}" + (f" is {remark(model.event)}." if model.event else "."))
        if self.terms:
            lines += [f"{name} is {remark(printing.show(term))}." for name, term in self.outputs.items()]
        mapped = [f"{remark(old)} is named {remark(new)}" for old, new in (names or {}).items() if old != new]
        if mapped and warn:
            warnings.warn(f"in this export, column {'; '.join(mapped)}", GenmodelWarning, stacklevel=4)
        return lines + [f"Column {line} here." for line in mapped]
