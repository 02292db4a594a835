"""Rows that are not independent of each other: copies, and the rows of one key, such as a customer's.

Each test pairs the rows that share some cells, and asks how much more often than chance the pairs agree in the target
and in the other columns. That figure is Cohen's kappa: 0 for chance, and 1 for a column that never differs.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csgraph

from genmodel.errors import listed, quoted
from genmodel.measure import midranks
from genmodel.table.rows import Rows

MIN_SHARE = 0.02  # of the rows: fewer repeats sway no verdict
MIN_KEYS = 20  # a column with no more values is a small category
CONSTANT = 0.8  # the kappa from which a column counts as constant within pairs
_FEW_CELLS = 100  # combinations of small categories, which repeat by nature
_MIN_PAIRS, _MOST_PAIRS = 8, 2_000
_MOST_COLUMNS = 40  # that are tried as keys
_KEY_WIDTH = 3  # columns that may stand together for a key that the table lacks
_LARGEST = 0.1  # share of the rows, past which a group could not be held out


@dataclass(frozen=True, eq=False)
class Repeats:
    groups: np.ndarray  # each row's
    reason: str  # completes "Rows that ..."
    keys: tuple[str, ...] = ()  # categories among the predictors that only name the groups


def find(rows: Rows, identifiers: pd.DataFrame, keep: Collection[str] = ()) -> Repeats | None:
    """`identifiers` holds the same rows' columns that were left out as such. Columns in `keep` are never keys."""
    # Enough rows to hold about 50 pairs where only MIN_SHARE of the table repeats.
    size = max(20_000, int(50 * np.sqrt(len(rows))))
    chosen = np.random.default_rng(0).choice(len(rows), min(size, len(rows)), replace=False)
    sample = rows.take(chosen)
    found = _by_identifier(identifiers, rows)
    # Agreeing numbers only stand in for a key, and may join two subjects by chance: a real one is better.
    found += [each for each in _by_key(rows, sample, keep) if each.keys or not found]
    if are_copies(sample) and _matters(groups := combinations(rows.frame), rows):
        found.append(Repeats(groups, "are copies of each other"))
    elif not found and (multiplied := _multiplied(rows, sample)) is not None:
        found.append(Repeats(multiplied, "are copies of each other"))
    if not found:
        return None
    groups, reasons = found[0].groups, [found[0].reason]
    for other in found[1:]:
        # Two keys that cross, as customers and products do, would chain all the rows into one group.
        joined = _joined(groups, other.groups)
        if joined.max() < groups.max() and np.bincount(joined).max() <= _LARGEST * len(rows):
            groups, reasons = joined, [*reasons, other.reason]
    return Repeats(groups, " or ".join(reasons), tuple(key for each in found for key in each.keys))


def combinations(frame: pd.DataFrame) -> np.ndarray:
    """A code for each distinct row. Rows drop out as they turn out unique, so most tables need only a few columns."""
    hashes, alive = np.zeros(len(frame), np.uint64), np.arange(len(frame))
    for count, (_, cells) in enumerate(frame.items(), 1):
        own = pd.util.hash_pandas_object(cells.take(alive), index=False).to_numpy()
        hashes[alive] = pd.util.hash_array(hashes[alive] + np.uint64(count)) + own
        if count.bit_count() == 1:
            alive = alive[pd.Series(hashes[alive]).duplicated(keep=False).to_numpy()]
            if not len(alive):
                break
    return pd.factorize(hashes)[0]


def are_copies(rows: Rows) -> bool:
    """Whether rows with equal predictors are one observation written again, and not different ones that coincide."""
    cells = combinations(rows.frame)
    first, second = _pairs(cells)
    if len(first) < _MIN_PAIRS:
        return False
    levels = rows.frame.nunique()
    if cells.max() < _FEW_CELLS and levels.max() <= MIN_KEYS:
        return False
    if _is_constant(pd.factorize(rows.target)[0], first, second):
        return True
    # Several measurements that nearly each name the row cannot all coincide: such rows are one subject's. They count
    # as copies if their targets go together, unless a category such as the store names the subject.
    naming = levels > max(cells.max() / 2, MIN_KEYS)
    if naming.sum() < 3 or (rows.frame.dtypes[naming] != np.float64).any():
        return False
    ranks = midranks(rows.target)
    return bool(np.mean(ranks[first] * ranks[second]) > max(0.2, 3 / np.sqrt(len(first))) * np.mean(ranks**2))


def _by_identifier(identifiers: pd.DataFrame, rows: Rows) -> list[Repeats]:
    """A group for each value of a repeating identifier. The one whose rows have the most alike targets comes first."""
    found = []
    for name, cells in identifiers.items():
        if _matters(groups := _groups_of(cells), rows):
            first, second = _pairs(groups)
            gap = np.abs(rows.target[first] - rows.target[second]).mean()
            found.append((gap, Repeats(groups, f"share a value of {quoted(name)}")))
    return [repeats for _, repeats in sorted(found, key=lambda each: each[0])]


def _by_key(rows: Rows, sample: Rows, keep: Collection[str]) -> Iterator[Repeats]:
    """The first column, or few columns, within which the target and at least half of the others are constant."""
    frame = sample.frame
    categories = [name for name in frame if isinstance(frame[name].dtype, pd.CategoricalDtype)]
    names = list(dict.fromkeys([*categories[: _MOST_COLUMNS // 2], *frame]))[:_MOST_COLUMNS]
    codes = {name: pd.factorize(frame[name], use_na_sentinel=False)[0] for name in names}
    chances = {name: _chance(each) for name, each in codes.items()}
    target = pd.factorize(sample.target)[0]
    fine = [name for name in names if codes[name].max() >= MIN_KEYS and chances[name] < _LARGEST and name not in keep]

    longer = [([name], codes[name]) for name in fine]
    for width in range(1, min(_KEY_WIDTH, len(names) - 1) + 1):
        tried, longer = longer, []
        for key, cells in tried:
            first, second = _pairs(cells)
            if len(first) < _MIN_PAIRS:
                continue
            kappas = {name: _kappa(codes[name], first, second, chances[name]) for name in names if name not in key}
            constant = sum(kappa >= CONSTANT for kappa in kappas.values()) + width - 1
            if 2 * constant >= len(names) - 1 and _is_constant(target, first, second):
                whole = _groups_of(rows.frame[key[0]]) if width == 1 else combinations(rows.frame[key])
                if width == 1 and key[0] in categories and _matters(whole, rows):
                    yield Repeats(whole, f"share a value of {quoted(key[0])}", (key[0],))
                    return
                if constant < len(names) - 1 and _matters(whole, rows):  # or else they are plain copies
                    yield Repeats(whole, f"agree in {listed(key)}, in the target and in most other columns")
                    return
            # Rounded numbers tell subjects apart only together: add the one that agrees most, if beyond chance.
            partner = max((name for name in fine if name not in key), key=kappas.__getitem__, default=None)
            if partner and kappas[partner] > 5 * np.sqrt(chances[partner] / len(first)):
                longer.append(([*key, partner], pd.factorize(cells * (codes[partner].max() + 1) + codes[partner])[0]))


def _multiplied(rows: Rows, sample: Rows) -> np.ndarray | None:
    """Where rows repeat by nature too, copies show in that every distinct row occurs a multiple of so many times."""
    if combinations(sample.frame).max() > 0.75 * len(sample):
        return None
    if np.gcd.reduce(rows.frame.iloc[:, 0].value_counts(dropna=False).to_numpy()) == 1:  # which is quick to see
        return None
    cells = pd.factorize(combinations(rows.frame) * len(rows) + pd.factorize(rows.target)[0])[0]
    counts = np.bincount(cells)
    times = np.gcd.reduce(counts)
    if times == 1 or len(counts) < MIN_KEYS or len(np.unique(counts)) < 4:  # a planned design has equal counts
        return None
    groups = np.empty(len(rows), dtype=np.intp)
    groups[np.argsort(cells, kind="stable")] = np.arange(len(rows)) // times
    return groups


def _groups_of(key: pd.Series) -> np.ndarray:
    """A row is a group of its own if its key is blank, or is a placeholder such as 0 for every guest."""
    codes = pd.factorize(key)[0]
    counts = np.bincount(codes + 1)
    placeholder = counts > max(0.05 * len(key), 20 * np.median(counts))
    alone = (codes < 0) | placeholder[codes + 1]
    return pd.factorize(np.where(alone, len(counts) + np.arange(len(key)), codes))[0]


def _matters(groups: np.ndarray, rows: Rows) -> bool:
    """Whether enough of the rows repeat; or enough of the events, which may have been copied to balance the classes."""
    events = groups[rows.target == (rows.target.mean() < 0.5)] if rows.binary else groups
    surplus, surplus_events = len(groups) - groups.max() - 1, len(events) - len(pd.unique(events))
    return bool(surplus >= MIN_SHARE * len(groups) or surplus_events >= 5 * MIN_SHARE * len(events) > 0)


def _pairs(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions of some pairs of rows with one code."""
    order = np.argsort(codes, kind="stable")
    places = np.flatnonzero(np.diff(codes[order]) == 0)
    places = places[:: len(places) // _MOST_PAIRS + 1]
    return order[places], order[places + 1]


def _chance(codes: np.ndarray) -> float:
    """That two rows drawn at random agree."""
    return float(np.square(np.bincount(codes) / len(codes)).sum())


def _kappa(codes: np.ndarray, first: np.ndarray, second: np.ndarray, chance: float | None = None) -> float:
    """0 also where chance alone would have left nearly all these pairs in agreement."""
    expected = len(first) * (1 - (_chance(codes) if chance is None else chance))
    return 1 - np.count_nonzero(codes[first] != codes[second]) / expected if expected >= 4 else 0.0


def _is_constant(target: np.ndarray, first: np.ndarray, second: np.ndarray) -> bool:
    """Pairs that only ever have the commonest target prove nothing: their rows may just be of very low risk."""
    unusual = target != np.bincount(target).argmax()
    return _kappa(target, first, second) >= CONSTANT and unusual[first].mean() >= unusual.mean() / 4


def _joined(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """The smallest groups that keep both kinds whole."""
    size = ours.max() + theirs.max() + 2
    links = sparse.coo_array((np.ones(len(ours), dtype=bool), (ours, ours.max() + 1 + theirs)), shape=(size, size))
    return pd.factorize(csgraph.connected_components(links, directed=False)[1][ours])[0]
