"""Short numbers."""

from genmodel.formula.digits import outward, shortest

__all__ = ["outward", "shortest"]
