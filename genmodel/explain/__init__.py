"""What a formula found: its reasons, its variables, its branches and its rivals on the front."""

from genmodel.explain.branches import branch_table, branch_values, branches
from genmodel.explain.lines import line_table, line_values
from genmodel.explain.outline import drawing
from genmodel.explain.program import assignments, program
from genmodel.explain.ranking import rank_order, side_by_side, variation
from genmodel.explain.reasoning import reasons
from genmodel.explain.shapley import contributions, describe_reference, inner_sum, reference
from genmodel.explain.variables import effect, importance

__all__ = [
    "assignments",
    "branch_table",
    "branch_values",
    "branches",
    "contributions",
    "describe_reference",
    "drawing",
    "effect",
    "importance",
    "inner_sum",
    "line_table",
    "line_values",
    "program",
    "rank_order",
    "reasons",
    "reference",
    "side_by_side",
    "variation",
]
