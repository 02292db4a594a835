"""How sure a formula's constants and lines are."""

from genmodel.uncertainty.fitted import constants
lazy from genmodel.uncertainty.resampling import stability

__all__ = ["constants", "stability"]
