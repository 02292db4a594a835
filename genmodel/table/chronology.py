"""Whether a table is a series in time whose neighbouring rows are alike, so that a random holdout would flatter."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from genmodel.measure import midranks
from genmodel.table.rows import Rows

MIN_MOMENTS = 20
ALIKE = 0.2  # the correlation between neighbours that counts, where a column says what time it is
_SAMPLE = 20_000  # rows; likeness that does not reach from one of them to the next sways no verdict
_MOST_COLUMNS, _MOST_SERIES = 40, 5
_CALENDAR = re.compile(r"(^|[\W_])(date|timestamp|epoch|year|quarter|month|week|day|period)([\W_]|$)", re.IGNORECASE)

_PERIOD = re.compile(r"(1[89]|20)\d\d[-/ ]?[-/QWMH]\d\d?", re.IGNORECASE)
_CYCLE_ENDS = (23, 24, 30, 31, 52, 53, 364, 365, 366)


@dataclass(frozen=True, eq=False)
class Order:
    times: np.ndarray  # each row's, as numbers; NaN where blank
    column: str | None  # None for the order of the file


def find(rows: Rows, identifiers: pd.DataFrame, keep: Collection[str] = ()) -> Order | None:
    """Try dates and periods, then serial numbers among the `identifiers`, then the order of the file."""
    if len(rows) < MIN_MOMENTS:
        return None
    chosen = np.random.default_rng(0).choice(len(rows), min(_SAMPLE, len(rows)), replace=False)
    sample = rows.take(chosen)  # shuffled, so that rows of one moment are in no order
    found = []
    columns = dict(rows.frame.items()) | dict(identifiers.select_dtypes("category").items())
    for name, whole in columns.items():
        if name in keep or not _may_be_time(name, whole):
            continue
        cells = whole.take(chosen)
        times = as_times(cells)
        if times is None or np.isnan(times).mean() > 0.05 or len(np.unique(times)) < MIN_MOMENTS:
            continue
        trend, rest = _likeness(sample, times)
        # A smooth effect of a date, such as a birthday's, leaves the rows independent, unless the file follows it.
        follows = cells.dtype.kind != "f" and _is_sorted(times[np.argsort(chosen)])
        if rest or (trend and follows):
            found.append((rest, trend, name))
    if found:
        name = max(found)[-1]
        times = as_times(columns[name])
        assert times is not None
        return Order(times, name)
    serials = [Order(cells.to_numpy(), name) for name, cells in identifiers.select_dtypes("float").items()]
    for order in (*serials, Order(np.arange(len(rows), dtype=float), None)):
        times = order.times[chosen]
        if len(np.unique(times)) == len(times) and _wanders(sample.take(np.argsort(times))):
            return order
    return None


def as_times(cells: pd.Series) -> np.ndarray | None:
    """Dates, numbers or periods such as 2024Q1, as numbers in the same order. None for any other category."""
    if cells.dtype.kind == "M":
        return (cells.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        return cells.to_numpy(float)
    periods = cells.cat.categories
    # Periods are in order as text, if they all have one shape and the year leads.
    if (
        not len(periods)
        or not re.match(r"\d{4}", periods[0])
        or periods.str.replace(r"\d", "0", regex=True).nunique() > 1
    ):
        return None
    codes = cells.cat.reorder_categories(periods.sort_values()).cat.codes.to_numpy()
    return np.where(codes < 0, np.nan, codes)


def effective_rows(errors: np.ndarray, scores: np.ndarray) -> float:
    """How many independent rows would measure the correlation of two series as well, by Bartlett's formula."""
    ours, theirs = _autocorrelations(errors), _autocorrelations(scores)
    lags = np.argmax(np.append((ours <= 0) | (theirs <= 0), True))
    return len(errors) / (1 + 2 * float(ours[:lags] @ theirs[:lags]))


def _may_be_time(name: str, cells: pd.Series) -> bool:
    """A postcode is no period, and the week of the year does not say which rows are the latest."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return any(_PERIOD.fullmatch(level) for level in cells.cat.categories[:1])
    return cells.dtype.kind == "M" or (bool(_CALENDAR.search(name)) and cells.max() not in _CYCLE_ENDS)


def _autocorrelations(series: np.ndarray) -> np.ndarray:
    """Of the ranks, from lag 1."""
    spectrum = np.abs(np.fft.rfft(midranks(series), 2 * len(series))) ** 2
    covariances = np.fft.irfft(spectrum)[: len(series)]
    return covariances[1:] / (covariances[0] or 1)


def _likeness(rows: Rows, times: np.ndarray) -> tuple[float, float]:
    """How alike neighbours' targets are, as they stand and less a smooth trend; 0 if that is slight or may be chance.

    The table may hold several series, one for each level of a category, so neighbours are sought within levels too.
    """
    order = np.argsort(times, kind="stable")[: np.count_nonzero(~np.isnan(times))]
    rows, moments = rows.take(order), midranks(times[order])
    ranks = midranks(rows.target)
    figures = []
    for series in _series(rows.frame):
        centred = ranks - (np.bincount(series, ranks) / np.bincount(series))[series]
        within = np.argsort(series, kind="stable")
        # Rows of one group are alike for a reason that is already dealt with.
        paired = (np.diff(series[within]) == 0) & (np.diff(rows.units[within]) != 0)
        figures.append([_lag_one(each[within], paired) for each in (centred, _detrended(centred, moments))])
    trend, rest = np.max(figures, axis=0)
    return float(trend), float(rest)


def _series(frame: pd.DataFrame) -> Iterator[np.ndarray]:
    yield np.zeros(len(frame), dtype=np.intp)
    levels = frame.iloc[:, :_MOST_COLUMNS].nunique()
    for name in levels[levels.between(2, len(frame) / MIN_MOMENTS)].nlargest(_MOST_SERIES).index:
        yield pd.factorize(frame[name], use_na_sentinel=False)[0]


def _wanders(rows: Rows) -> bool:
    """Whether the target and the predictors drift like random walks. Sorting a table by a column does not do that."""
    if not (target := _persistence(rows.target)):
        return False
    drifts = []
    for _, cells in rows.frame.iloc[:, :_MOST_COLUMNS].items():
        values = cells.dropna().to_numpy() if cells.dtype.kind == "f" else np.zeros(0)
        signs = np.sign(np.diff(values))
        # The steps of a grid, or of a smooth curve, seldom change direction.
        rough = len(values) >= MIN_MOMENTS and np.mean(signs[1:] * signs[:-1] < 0) > 0.25
        drifts.append(_persistence(values) if rough else 0.0)
    most = sorted(drifts)[len(drifts) // 2]  # which half of the predictors reach
    return most >= 0.85 or min(target, most) >= 0.7 or min(target, max(drifts)) >= 0.9


def _persistence(values: np.ndarray) -> float:
    return _lag_one(_detrended(midranks(values), np.arange(len(values))), np.ones(len(values) - 1, dtype=bool))


def _detrended(values: np.ndarray, times: np.ndarray) -> np.ndarray:
    powers = np.polynomial.legendre.legvander(2 * (times - times.min()) / np.ptp(times) - 1, 3)
    rest = values - powers @ np.linalg.lstsq(powers, values)[0]
    return rest if rest @ rest > 1e-3 * (values @ values) else np.zeros(len(values))


def _lag_one(centred: np.ndarray, paired: np.ndarray) -> float:
    products, variance = (centred[1:] * centred[:-1])[paired], np.mean(centred**2)
    if not (len(products) and variance):
        return 0.0
    correlation = float(products.mean() / variance)
    return correlation if correlation > max(ALIKE, 3.5 / np.sqrt(len(products))) else 0.0


def _is_sorted(times: np.ndarray) -> bool:
    steps = np.diff(times[~np.isnan(times)])
    return bool((steps >= 0).all() or (steps <= 0).all())
