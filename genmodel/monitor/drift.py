"""One column, or the score, against its summary from the build.

A change is called drift only if it is both large and beyond chance, so a small file raises no false alarm and a
huge one no petty alarm.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan, sqrt

import numpy as np
import pandas as pd

from genmodel.formula.cells import level_key, levels
from genmodel.record.summaries import Summary, as_dates, as_numbers, bin_shares, effective_rows, quantiles, sample

WATCH, DRIFT = 0.1, 0.25  # the population stability index's customary thresholds
SHARE = 0.05  # the least change that matters in the share of blank, new or out-of-range cells
_Z = 3.3  # standard errors: chance passes it one time in a thousand, and a model has many columns


@dataclass(frozen=True)
class Drift:
    psi: float  # over the filled cells of known levels: blanks and new levels are counted apart
    blank: float
    blank_at_build: float
    new_levels: float  # this and the next are shares of all rows, or NaN where they do not apply
    out_of_range: float
    status: str  # "stable", "watch" or "drifted"
    findings: tuple[str, ...]


def drift(
    cells: pd.Series,
    built: Summary,
    built_rows: float,
    weights: np.ndarray | None,
    known: Sequence[str] | None = None,
    crowd: float = 1.0,
) -> Drift:
    """`known` are a category's levels. A score's summary has no range, so no score is out of it.

    `crowd` rows count as one, now and at the build: most columns hardly change within a customer.
    """
    rows, built_rows = effective_rows(len(cells), weights) / crowd, built_rows / crowd
    filled = cells.notna().to_numpy()
    blank, strange, psi, shift = float(np.average(~filled, weights=weights)), nan, nan, None
    alarms = []
    if abs(blank - built["blank"]) >= SHARE and _differ(blank, rows, built["blank"], built_rows):
        alarms.append(f"{blank:.1%} of rows are blank, against {built['blank']:.1%} at the build")
    if built["typical"] is not None and filled.any():
        kept = None if weights is None else weights[filled]
        built = built | {"rows": built["rows"] / crowd}
        seen = _numbers(cells[filled], built, kept) if known is None else _levels(cells[filled], built, kept, known)
        strange, shift = seen.strange * (1 - blank), seen.shift
        if strange - seen.expected >= SHARE and _differ(strange, rows, seen.expected, built_rows):
            alarms.append(f"{strange:.1%} of rows {seen.strangeness}")
        psi = stability(seen.shares, seen.rows / crowd, seen.built_shares, built["rows"])
        if not _beyond_chance(psi, len(seen.shares), seen.rows / crowd, built["rows"]):
            shift = None
    notes = [f"PSI {psi:.2f}; {shift}"] if shift and psi >= WATCH else []
    status = "drifted" if alarms or (notes and psi >= DRIFT) else "watch" if notes else "stable"
    new_levels, out_of_range = (nan, strange) if known is None else (strange, nan)
    return Drift(psi, blank, built["blank"], new_levels, out_of_range, status, (*alarms, *notes))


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
class _Seen:
    shares: np.ndarray
    built_shares: np.ndarray
    rows: float
    shift: str  # the change in the distribution, in words
    strange: float = nan  # the share of cells that are unlike any at the build,
    expected: float = 0.0  # what chance would make it,
    strangeness: str = ""  # and in words


def _numbers(cells: pd.Series, built: Summary, weights: np.ndarray | None) -> _Seen:
    def text(value: float) -> str:
        return str(as_dates(value))[:10] if cells.dtype.kind == "M" else f"{value:,.6g}"

    values = as_numbers(cells).astype(float, copy=False)
    some = sample(len(values), 100_000)
    median = float(quantiles(values[some], 0.5, None if weights is None else weights[some]))
    shift = f"the median is {text(median)}, against {text(built['typical'])} at the build"
    spread = (
        bin_shares(values, built["edges"], weights),
        np.array(built["shares"]),
        effective_rows(len(values), weights),
    )
    if "range" not in built:
        return _Seen(*spread, shift)
    low, high = built["range"]
    outside = float(np.average((values < low) | (values > high), weights=weights))
    strangeness = f"are OUT OF RANGE: the build saw only {text(low)} to {text(high)}"
    return _Seen(*spread, shift, outside, 2 / (built["rows"] + 1), strangeness)


def _levels(cells: pd.Series, built: Summary, weights: np.ndarray | None, known: Sequence[str]) -> _Seen:
    codes, keys = levels(cells)
    totals = np.bincount(codes, weights, len(keys) - 1)
    places = {level_key(level): place for place, level in enumerate(built["levels"])}
    rare, new = len(places), len(places) + 1
    places = dict.fromkeys(map(level_key, known), rare) | places
    bins = np.array([places.get(key, new) for key in keys[:-1]])
    shares = np.bincount(bins, totals, new + 1) / totals.sum()
    then = np.array([*built["levels"].values(), 0.0])
    then[rare] = round(1 - then.sum(), 4) if len(places) > rare else 0
    now = shares[:new] / (shares[:new].sum() or 1)
    moved = int(np.abs(now - then).argmax())
    label = "the rarer levels are" if moved == rare else f"{list(built['levels'])[moved]!r} is"
    commonest = [code for code in np.argsort(-totals * (bins == new))[:3] if bins[code] == new and totals[code]]
    return _Seen(
        now,
        then,
        effective_rows(len(cells), weights) * shares[:new].sum(),
        f"{label} {now[moved]:.1%}, against {then[moved]:.1%} at the build",
        float(shares[new]),
        built["unseen"],
        f"have a NEW LEVEL, such as {', '.join(repr(cells.cat.categories[code]) for code in commonest)}",
    )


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
