"""The rows that candidate laws are fitted on, with the tables that their seeds and mutations draw from."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

from genmodel.evolve.laws.candidate import Converter
from genmodel.evolve.laws.functions import FUNCTIONS
from genmodel.evolve.laws.library import Library
from genmodel.evolve.laws.measurements import Measurements
from genmodel.evolve.laws.products import Products
from genmodel.evolve.laws.waves import WaveFinder


class Workspace:
    def __init__(self, measurements: Measurements, rows: int, primitives: Collection[str]) -> None:
        self.problem, self.converter = measurements.problem(rows), Converter(measurements)
        self.ops = frozenset(op for op, function in FUNCTIONS.items() if function.primitive in primitives)

    def __getstate__(self) -> dict[str, Any]:
        return {"problem": self.problem, "converter": self.converter, "ops": self.ops}

    @cached_property
    def library(self) -> Library:
        return Library(self.problem.columns, self.ops)

    @cached_property
    def products(self) -> Products:
        return Products(self.problem, self.library)

    @cached_property
    def wave_finder(self) -> WaveFinder:
        return WaveFinder(self.library)
