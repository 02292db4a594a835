"""What the rows show along one column: their volume, their mean target and the model's mean prediction."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from genmodel.formula.cells import level_key
from genmodel.record.summaries import as_dates, as_numbers, quantiles
from genmodel.table.privacy import is_rare
from genmodel.table.rows import Rows

OTHERS = "(others)"
_BINS, _LEVELS = 10, 12


def one_way(rows: Rows, name: str, predictions: np.ndarray) -> pd.DataFrame:
    """A row for each level, value or tenth of a column, and last for its blanks, whose `value` is blank.

    Rare levels are pooled with those past the commonest twelve, and a group of very few rows has no means.
    """
    cells, weights = rows.frame[name], rows.relative_weights
    filled = cells.notna().to_numpy()
    if cells.dtype.kind == "O":
        counts = cells.value_counts()
        common = in_order(counts.index[~is_rare(counts)][:_LEVELS], rows.ordered.get(name, ()))
        groups = pd.Index(common, dtype=object).get_indexer(cells.astype(object))
        groups[groups < 0] = len(common)
        values = pd.Series([*common, OTHERS], dtype=object)
    else:
        numbers = np.where(filled, as_numbers(cells), 0).astype(float)
        edges = np.unique(numbers[filled])
        if len(edges) > _LEVELS:
            count = int(np.clip(filled.sum() // (30 if rows.binary else 12), 2, _BINS))
            edges = np.unique(quantiles(numbers[filled], np.arange(1, count) / count, weights[filled]))
        groups = np.searchsorted(edges, numbers)
        values = pd.Series(numbers[filled]).groupby(groups[filled]).median().reindex(range(len(edges) + 1))
        values = pd.Series(as_dates(values.to_numpy())) if cells.dtype.kind == "M" else values
    groups[~filled] = len(values)

    def total(amounts: np.ndarray | None) -> pd.Series:
        return pd.Series(np.bincount(groups, amounts, len(values) + 1))

    known = np.isfinite(predictions)
    table = pd.DataFrame(
        {
            "value": values,
            "rows": total(None),
            "share": total(weights) / weights.sum(),
            "actual": total(weights * rows.target) / total(weights),
            "predicted": total(weights * np.where(known, predictions, 0)) / total(weights * known),
        }
    )
    table.loc[is_rare(table["rows"]), ["actual", "predicted"]] = np.nan
    return table[table["rows"] > 0].reset_index(drop=True)


def in_order(levels: Sequence[str], declared: Sequence[str] = ()) -> list[str]:
    """In the declared order; or else alphabetically, with runs of digits by their value: "5-9" before "10-14"."""
    places = {level_key(level): place for place, level in enumerate(declared)}

    def key(level: str) -> tuple[int, list[str | tuple[int, str]]]:
        parts = enumerate(re.split(r"([0-9]+)", str(level).casefold()))
        natural = [(len(part.lstrip("0")), part.lstrip("0")) if i % 2 else part for i, part in parts]
        return places.get(level_key(level), len(places)), natural

    return sorted(levels, key=key)
