"""What is to be exported, in the terms that every target's writer needs."""

import warnings
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from typing import Any

from genmodel.errors import GenmodelWarning
from genmodel.export.code import Code
from genmodel.export.guards import Value
from genmodel.export.language import Language
from genmodel.export.lowering import Lowering
from genmodel.export.names import remark
from genmodel.export.reader import Reader
from genmodel.formula import Node, printing, sums
from genmodel.record.model import ModelRecord
from genmodel.table.column import Column
from genmodel.table.options import ReadOptions
from genmodel.version import __version__
lazy from genmodel.explain.reasoning import Direction, Rules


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
    reasons: int | None = None
    adverse: Direction | None = None
    # Of a scorecard:
    format: str = "text"
    decimals: int | None = None
    base_score: float | None = None
    base_odds: float | None = None
    double_odds: float | None = None
    points_for: str | None = None

    @cached_property
    def outputs(self) -> dict[str, Node]:
        tree = self.model.formula.tree
        if self.terms:
            return {f"term_{i}": term for i, (_, term) in enumerate(sums.split(tree).terms, 1)}
        return {self.score_name: tree}

    @property
    def calibrated(self) -> str | None:
        """The name of the output that follows from the score, if there is one."""
        return None if self.terms or not self.model.predicted else self.prefixed(self.model.predicted)

    @cached_property
    def inputs(self) -> dict[str, Column]:
        """The columns that the outputs read."""
        return self.model.inputs if self.calibrated else self.model.used

    @cached_property
    def rules(self) -> Rules | None:
        return None if self.reasons is None else Rules(self.model, self.reasons, self.adverse)

    @property
    def reason_names(self) -> list[str]:
        places = self.rules.places if self.rules else ()
        return [self.prefixed(f"{kind}_{place}") for place in places for kind in ("reason", "effect")]

    def prefixed(self, name: str) -> str:
        return name if self.score_name == "score" else f"{self.score_name}_{name}"

    def lowering(self, language: Language, cells: Mapping[str, Code], rows: Any = None) -> Lowering:
        lowering = Lowering(language, self.model.formula, self.inputs, cells, rows)
        lowering.every_step = self.steps
        return lowering

    def codes(self, lowering: Lowering) -> list[Code]:
        return [value.code for value in lowering.outputs(self.outputs.values())]

    def calibration(self, lowering: Lowering, score: Code) -> Code:
        """The calibrated output, from code that gives the score."""
        value = Value(score, lowering.outputs([self.model.formula.tree])[0].facts)
        lowering.every_step = False
        value = lowering.calibrated(value, self.model.calibration, self.model.binary)
        name = self.model.roles.exposure
        return (value if name is None else lowering.apply("*", [value, lowering.exposure(name)])).code

    def renamed(self, outputs: Mapping[str, str]) -> dict[str, str]:
        """For `heading`, the outputs that could not keep their names."""
        return {f"{name} (added)": own for name, own in outputs.items() if own != name}

    def expected(self, reader: Reader) -> list[str]:
        """Lines for the opening comment: the type that each column should have."""
        by_type = defaultdict(list)
        for name, column in self.inputs.items():
            by_type[_type_of(column)].append(remark(name))
        lines = [
            f"Expects {kind}: {', '.join(some)}."
            for kind, names in by_type.items()
            for some in batched(names, 6, strict=False)
        ]
        if reader.unreadable and any(column.kind != "category" for column in self.model.used.values()):
            lines.append(f"Text that cannot be read as a number, a date or a blank gives {reader.unreadable}.")
        return lines

    def heading(self, names: Mapping[str, str] | None = None, warn: bool = False) -> list[str]:
        """The lines of the opening comment. If the user must rename a column to match, that is also warned of."""
        model = self.model
        lines = [f"Written by genmodel {__version__} from a formula of size {model.formula.size}."]
        if model.target is not None:
            lines.append(f"Target: {remark(model.target)}" + (f" is {remark(model.event)}." if model.event else "."))
        if self.calibrated and model.roles.exposure is not None:
            lines.append(f"The score is a rate. The prediction is for the row's {remark(model.roles.exposure)}.")
        if self.rules:
            way = {"high": "raised", "low": "lowered", None: "moved"}[self.adverse]
            lines.append(f"The reasons are the columns that {way} the score most, from that of a typical training row.")
        if self.terms:
            lines += [f"{name} is {remark(printing.show(term))}." for name, term in self.outputs.items()]
        mapped = [f"{remark(old)} is named {remark(new)}" for old, new in (names or {}).items() if old != new]
        if mapped and warn:
            warnings.warn(f"in this export, column {'; '.join(mapped)}", GenmodelWarning, stacklevel=4)
        return lines + [f"Column {line} here." for line in mapped]


def _type_of(column: Column) -> str:
    if column.kind == "date":
        order = {"dmy": " (as text, the year or the day first)", "mdy": " (as text, the year or the month first)"}
        return "times, taken in UTC" if column.notation == "zoned" else "dates" + order.get(str(column.date_order), "")
    if column.notation in ("flag", "duration"):
        return "flags" if column.notation == "flag" else "durations (as numbers, in days)"
    if column.kind == "category":
        return "categories"
    return f"numbers, in {remark(column.unit)}" if column.unit else "numbers"
