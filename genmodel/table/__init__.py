"""Files to typed frames: the reader, each column's kind, the target, and the columns that must not be used.

A typed frame has str column names, and columns that are floats (NaN blank, no infinities), Categoricals of str with
one spelling for each level, or naive datetime64 in UTC.
"""

# The command line takes its options from here, and `--help` must not wait for pandas.
from genmodel.table.options import ReadOptions, reading_options
lazy from genmodel.table.reading import Table, as_frame, conform, read
lazy from genmodel.table.screening import Screening, screen
lazy from genmodel.table.strays import Strays, find_strays
lazy from genmodel.table.targets import Target, target

__all__ = [
    "ReadOptions",
    "Screening",
    "Strays",
    "Table",
    "Target",
    "as_frame",
    "conform",
    "find_strays",
    "read",
    "reading_options",
    "screen",
    "target",
]
