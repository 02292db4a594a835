"""A small table as aligned text."""

import pandas as pd
from rich.cells import cell_len

from genmodel.errors import printable


def table(cells: pd.DataFrame, index: bool = False, left: tuple[str, ...] = ()) -> list[str]:
    """Aligned lines. Columns are set to the right, but for those in `left` and an index of names."""
    columns = [([name, *values], name in left) for name, values in cells.items()]
    if index:
        columns.insert(0, ([cells.index.name or "", *cells.index], cells.index.dtype.kind != "i"))
    padded = []
    for values, to_left in columns:
        texts = [printable(value) for value in values]
        width = max(map(cell_len, texts))
        gaps = [" " * (width - cell_len(cell)) for cell in texts]
        padded.append([cell + gap if to_left else gap + cell for cell, gap in zip(texts, gaps)])
    return [("  " + "  ".join(line)).rstrip() for line in zip(*padded)]
