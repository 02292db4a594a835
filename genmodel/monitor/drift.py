"""One column, or the score, against its summary from the build.

A change is called drift only if it is both large and beyond chance, so a small file raises no false alarm and a
huge one no petty alarm.
"""

from dataclasses import dataclass, field, replace
from math import nan, sqrt

import numpy as np
import pandas as pd

from genmodel.formula.cells import level_key, levels
from genmodel.record.novelty import Range, least_rows_of_a_new_level
from genmodel.record.summaries import TAIL, Summary, as_numbers, bin_shares, effective_rows, quantiles, sample
from genmodel.table.codes import detect
from genmodel.table.column import Column
from genmodel.table.privacy import is_rare

WATCH, DRIFT = 0.1, 0.25  # the population stability index's customary thresholds
SHARE = 0.05  # the least change that matters in the share of blank, new or out-of-range cells
WILD_SHARE = 0.01  # the same for codes and for values far out of range, which are scored as what they are not
_Z = 3.3  # standard errors: chance passes it one time in a thousand, and a model has many columns
_LEAST_CODED = 3  # rows with one value, for it to be taken for a code
_NEXT_VALUE = 0.05  # of a range's width: a value no further above it may just be the next one, as of a count
_TREND_SPANS = 10  # a time that is further past the build than this many times its span is a mistake
_SAMPLE = 100_000


@dataclass(frozen=True)
class Drift:
    psi: float  # over the filled cells of known levels: blanks and new levels are counted apart
    blank: float
    blank_at_build: float
    new_levels: float  # this and the next are shares of all rows, or NaN where they do not apply
    out_of_range: float
    status: str  # "stable", "watch" or "drifted"
    findings: tuple[str, ...]


@dataclass(frozen=True)
class Sizes:
    """The new rows' weights, and how much evidence rows give, now and at the build."""

    weights: np.ndarray | None
    built_rows: float
    per_group: float = 1.0  # so many rows count as one: most columns hardly change within a customer


def drift(
    cells: pd.Series, built: Summary, sizes: Sizes, column: Column | None = None, horizon: float | None = None
) -> Drift:
    """A score has no `column`, and no range to be out of. A trend may move on as far as its `horizon`."""
    weights, category = sizes.weights, column is not None and column.kind == "category"
    rows, built_rows = effective_rows(len(cells), weights) / sizes.per_group, sizes.built_rows / sizes.per_group
    filled = cells.notna().to_numpy()
    blank = float(np.average(~filled, weights=weights))
    changes = [_Change(blank, built["blank"], f"are blank, against {built['blank']:.1%} at the build", either_way=True)]
    seen, psi, notes = _Seen(), nan, []
    if built["typical"] is not None and filled.any():
        kept = None if weights is None else weights[filled]
        if column and category:
            seen = _levels(cells[filled], built, kept, column)
        else:
            seen = _numbers(cells[filled], built, kept, horizon)
        changes += [replace(each, share=each.share * (1 - blank)) for each in seen.changes]
        now, then = seen.rows / sizes.per_group, built["rows"] / sizes.per_group
        psi = stability(seen.shares, now, seen.built_shares, then)
        if psi >= WATCH and _beyond_chance(psi, len(seen.shares), now, then):
            notes.append(f"PSI {psi:.2f}; {seen.shift}")
    alarms = [f"{each.share:.1%} of rows {each.words}" for each in changes if each.matters(rows, built_rows)]
    status = "drifted" if alarms or (notes and psi >= DRIFT) else "watch" if notes else "stable"
    unknown = seen.unknown * (1 - blank)
    new_levels, out_of_range = (unknown, nan) if category else (nan, unknown)
    return Drift(psi, blank, built["blank"], new_levels, out_of_range, status, (*alarms, *notes, *seen.remarks))


def stability(shares: np.ndarray, rows: float, built_shares: np.ndarray, built_rows: float) -> float:
    """The population stability index. A bin that only one side has is given half a row on the other."""
    if not rows:
        return nan
    used = (shares > 0) | (built_shares > 0)
    now, then = shares[used], built_shares[used]
    now, then = (
        np.where(now > 0, now, np.minimum(0.5 / rows, then)),
        np.where(then > 0, then, np.minimum(0.5 / max(built_rows, 1), now)),
    )
    return float(((now - then) * np.log(now / then)).sum())


@dataclass(frozen=True)
class _Change:
    """The share of rows with some kind of cell, against the share that the build leads one to expect."""

    share: float
    expected: float
    words: str  # follows "5% of rows"
    least: float = SHARE
    either_way: bool = False

    def matters(self, rows: float, built_rows: float) -> bool:
        change = abs(self.share - self.expected) if self.either_way else self.share - self.expected
        return change >= self.least and _differ(self.share, rows, min(self.expected, 1), built_rows)


@dataclass(frozen=True)
class _Seen:
    """A column's filled cells. The shares of the bins, and their `rows`, leave out codes and unlisted levels."""

    shares: np.ndarray = field(default_factory=lambda: np.zeros(0))
    built_shares: np.ndarray = field(default_factory=lambda: np.zeros(0))
    rows: float = 0
    shift: str = ""  # the change in the distribution, in words
    unknown: float = nan  # the share that is out of range, or has a new level
    changes: tuple[_Change, ...] = ()
    remarks: tuple[str, ...] = ()  # findings that are no drift


def _numbers(cells: pd.Series, built: Summary, weights: np.ndarray | None, horizon: float | None) -> _Seen:
    def share(mask: np.ndarray) -> float:
        return float(np.average(mask, weights=weights))

    values = as_numbers(cells).astype(float, copy=False)
    known = Range.of(built, dates=cells.dtype.kind == "M")
    if known is None:
        return _distribution(values, built, weights, Range(nan, nan, dates=cells.dtype.kind == "M"))
    outside, chance = known.outside(values), 2 / (built["rows"] + 1)
    out_of_range = f"are OUT OF RANGE: the build saw only {known}"
    if horizon is not None:
        horizon = min(horizon, known.high + _TREND_SPANS * (known.high - known.low))
        later = (values > known.high) & (values <= horizon)
        remark = f"{share(later):.1%} of rows are later than the build's {known}, and the trend is carried on"
        wrong = _Change(share(values > horizon) + share(values < known.widened.low), chance, out_of_range, WILD_SHARE)
        return _Seen(unknown=share(outside), changes=(wrong,), remarks=(remark,) * bool(later.any()))
    codes = dict(built.get("codes", ()))
    changes = []
    for code, then in codes.items():
        words = f"have the CODE {code:.15g}, against {then:.1%} at the build"
        least = min(max(then / 4, WILD_SHARE), SHARE)
        changes.append(_Change(share(values == code), then, words, least, either_way=True))
    new_codes = {} if known.dates else _new_codes(values, outside, known, built)
    changes += [
        _Change(share(values == code), then, f"have the value {code:.15g}, which looks like a NEW CODE", WILD_SHARE)
        for code, then in new_codes.items()
    ]
    far = share(known.widened.outside(values) & ~np.isin(values, list(new_codes)))
    if share(outside) - chance >= SHARE:
        changes.append(_Change(share(outside), chance, out_of_range))
    else:
        changes.append(_Change(far, chance, f"are FAR OUT OF RANGE: the build saw only {known}", WILD_SHARE))
    amounts = ~np.isin(values, list(codes))
    seen = _distribution(values[amounts], built, None if weights is None else weights[amounts], known)
    return replace(seen, unknown=share(outside), changes=tuple(changes))


def _new_codes(values: np.ndarray, outside: np.ndarray, known: Range, built: Summary) -> dict[float, float]:
    """Values that look like codes and were rare or absent at the build, each with its greatest share there."""
    low, high = built.get("bulk", (known.low, known.high))
    spikes = set(detect(values[sample(len(values), _SAMPLE)])) - set(known.codes)
    found = {code: TAIL * (known.low <= code <= known.high) for code in sorted(spikes) if not low <= code <= high}
    apart = values[outside & ((values < known.low) | (values > known.high + _NEXT_VALUE * (known.high - known.low)))]
    distinct, counts = np.unique(apart, return_counts=True)
    if len(apart) and counts.max() >= len(apart) / 2:
        found[float(distinct[counts.argmax()])] = 0.0
    return {code: then for code, then in found.items() if np.count_nonzero(values == code) >= _LEAST_CODED}


def _distribution(values: np.ndarray, built: Summary, weights: np.ndarray | None, known: Range) -> _Seen:
    if not len(values):
        return _Seen()
    some = sample(len(values), _SAMPLE)
    median = float(quantiles(values[some], 0.5, None if weights is None else weights[some]))
    shift = f"the median is {known.text(median)}, against {known.text(built['typical'])} at the build"
    shares = bin_shares(values, built["edges"], weights)
    return _Seen(shares, np.array(built["shares"]), effective_rows(len(values), weights), shift)


def _levels(cells: pd.Series, built: Summary, weights: np.ndarray | None, column: Column) -> _Seen:
    """The build's commonest levels have a bin each, the other listed ones share one, and the unlisted ones another."""
    codes, keys = levels(cells)
    counts, totals = (np.bincount(codes, each, len(keys) - 1) for each in (None, weights))
    rest, unlisted = len(built["levels"]), len(built["levels"]) + 1
    common = {level_key(level): place for place, level in enumerate(built["levels"])}
    places = dict.fromkeys(map(level_key, column.levels), rest) | common
    bins = np.array([places.get(key, unlisted) for key in keys[:-1]])
    shares = np.bincount(bins, totals, unlisted + 1) / totals.sum()

    withheld = built.get("withheld", {}).get("share", 0)
    then = np.array([*built["levels"].values(), 0.0])
    then[rest] = max(round(1 - withheld - then.sum(), 4), 0) if len(places) > len(common) else 0
    now, then = shares[:unlisted] / (shares[:unlisted].sum() or 1), then / (1 - withheld or 1)
    moved = int(np.abs(now - then).argmax())
    label = "the rarer levels are" if moved == rest else f"{list(built['levels'])[moved]!r} is"

    new = (bins == unlisted) & (counts >= least_rows_of_a_new_level(built, len(cells)))
    shown = [code for code in np.argsort(-totals * new)[:3] if new[code] and not is_rare(counts)[code]]
    examples = f", such as {', '.join(repr(cells.cat.categories[code]) for code in shown)}" if shown else ""
    share = float(totals[new].sum() / totals.sum())
    changes = [_Change(share, 0 if withheld else built["unseen"], f"have a NEW LEVEL{examples}")]
    if "withheld" in built and share < SHARE:
        words = f"have a RARE OR NEW LEVEL, against {withheld:.1%} at the build"
        changes.append(_Change(float(shares[unlisted]), withheld + built["unseen"], words))
    shift = f"{label} {now[moved]:.1%}, against {then[moved]:.1%} at the build"
    rows = effective_rows(len(cells), weights) * shares[:unlisted].sum() if then.any() else 0
    return _Seen(now, then, rows, shift, share, tuple(changes))


def _differ(share: float, rows: float, built_share: float, built_rows: float) -> bool:
    pooled = (share * rows + built_share * built_rows) / (rows + built_rows)
    # Half a row is taken off the difference, or one odd row in a small file would count as proof.
    spread = 1 / rows + 1 / built_rows
    return abs(share - built_share) - spread / 2 > _Z * sqrt(pooled * (1 - pooled) * spread)


def _beyond_chance(psi: float, bins: int, rows: float, built_rows: float) -> bool:
    """With no drift, PSI over (1/n + 1/m) is chi-squared; its quantile is by Wilson and Hilferty's approximation."""
    freedom = max(bins - 1, 1)
    critical = freedom * (1 - 2 / (9 * freedom) + _Z * sqrt(2 / (9 * freedom))) ** 3
    return rows > 0 and psi > critical * (1 / rows + 1 / max(built_rows, 1))
