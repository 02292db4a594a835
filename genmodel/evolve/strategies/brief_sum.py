"""A short search for a sum of terms, which shows whether a free formula is worth a full one."""

from genmodel.evolve.options import Options
from genmodel.evolve.propose.variation import Variation
from genmodel.evolve.strategies.weighted_sum import SumSearch

_SHARE = 0.6  # of a full search's work


class BriefSumSearch(SumSearch):
    def __init__(self, variation: Variation, options: Options) -> None:
        super().__init__(variation, options, None)

    def budget(self, rows: int) -> float:
        return _SHARE * super().budget(rows)

    def island_task(self) -> None:
        return None
