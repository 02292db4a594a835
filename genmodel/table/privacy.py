"""Which levels of a category are on so few rows that they may name a person: an address, a phone number."""

import numpy as np
from numpy.typing import ArrayLike

FEW_ROWS = 10  # a level on this many rows is never rare
_FEWEST_ROWS, _SHARE = 4, 0.05  # in a small table, a level on 4 rows and a twentieth of them all is not rare either


def is_rare(counts: ArrayLike) -> np.ndarray:
    """For the number of rows of each of a column's levels: whether models and reports must leave that level out."""
    counts = np.asarray(counts)
    return counts < np.clip(_SHARE * counts.sum(), _FEWEST_ROWS, FEW_ROWS)
