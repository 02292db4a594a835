"""Finding codes among a column's numbers: spikes of values far from the rest, such as -999, or 96 and 98 in a count."""

import re

import numpy as np

_FIRST_LOOK = 50_000  # rows
_MOST_CODES = 6  # distinct values beyond the rest, on each side
_NEIGHBOURS = 5  # the values of the rest that lie nearest to them
_MANY_VALUES = 10  # a rest with fewer is an ordinary discrete column, which may be spaced in any way
_CUSTOMARY = re.compile(r"9+[0-9]?|9+\.9+|8{2,}|7{2,}|(?<=-)[1-9]")


def detect(values: np.ndarray, target: np.ndarray | None = None) -> tuple[float, ...]:
    """The codes among finite values, in rising order.

    With the rows' `target`, an amount, a spike that carries on the trend of the rest is no code: it may be a price.
    """
    if len(values) >= 2 * _FIRST_LOOK:
        some = values[:: len(values) // _FIRST_LOOK]
        if np.ptp(values) <= 2 * np.ptp(some) and not _spikes(some):
            return ()
    codes = _spikes(values)
    if codes and target is not None:
        rest = ~np.isin(values, codes)
        codes = [code for code in codes if not _is_on_trend(values[rest], target[rest], code, target[values == code])]
    return tuple(sorted(codes))


def _spikes(values: np.ndarray) -> list[float]:
    distinct, counts = np.unique(values, return_counts=True)
    distinct, codes = distinct.astype(float), []
    for _ in range(3):  # the top, the bottom, and the top again now that the bottom no longer widens the range
        if beyond := _top_codes(distinct, counts):
            codes += beyond
            rest = ~np.isin(distinct, beyond)
            distinct, counts = distinct[rest], counts[rest]
        distinct, counts = distinct[::-1], counts[::-1]
    return codes


def _top_codes(distinct: np.ndarray, counts: np.ndarray) -> list[float]:
    """The codes at the end of distinct values, which may be in rising or in falling order."""
    if len(distinct) < 3 or not (counts[-_MOST_CODES:].max() > 1 or _is_long(float(distinct[-1]))):
        return []
    for first in range(max(len(distinct) - _MOST_CODES, 2), len(distinct)):
        near = slice(max(first - _NEIGHBOURS, 0), first)
        gap, step = abs(distinct[first] - distinct[first - 1]), np.abs(np.diff(distinct[near])).max()
        span, usual = abs(distinct[first - 1] - distinct[0]), counts[near].mean()
        signed = distinct[first] < 0 <= min(distinct[0], distinct[first - 1])  # below a column that is never negative
        beyond = dict(zip(distinct[first:].tolist(), counts[first:].tolist()))
        far, apart, varied = gap > span and gap > 3 * step, gap > 3 * step, first >= _MANY_VALUES
        codes = []
        for value, count in beyond.items():
            spike = count >= 3 and count > 2 * usual
            if _is_long(value):
                found = (far and (count > 1 or gap > 10 * span)) or (spike and varied and gap > step) or signed
            elif _is_customary(value):
                found = (
                    apart and count >= 3 and (spike or (signed and varied) or (gap >= span and gap * count > 30 * step))
                )
            elif value == 0:  # an amount's 0 is an amount
                found = count >= 3 and varied and gap > 10 * span
            else:
                found = count >= 5 and varied and gap > 2 * span and gap > 12 * step and (spike or gap > 40 * step)
            if found or (signed and varied and count >= 5 * usual and value.is_integer() and gap > step):
                codes.append(value)
        if codes:  # a rare code, as 96 beside 98, is known by the company of a common one
            codes = [value for value in beyond if value in codes or (apart and _is_customary(value))]
        if codes and sum(map(beyond.__getitem__, codes)) >= 0.8 * counts[first:].sum() and distinct[first] in codes:
            return codes
    return []


def _is_customary(value: float) -> bool:
    """Whether it is one of the numbers that people use as codes: 98, 999, 99.9, 8888, -7."""
    text = f"{value:.15g}"
    return text != "90" and bool(_CUSTOMARY.fullmatch(text, text.startswith("-")))


def _is_long(value: float) -> bool:
    """Whether it is a customary code of three digits or more, or -99, which seldom arise by chance."""
    return (abs(value) > 99 or value == -99) and _is_customary(value)


def _is_on_trend(values: np.ndarray, target: np.ndarray, spike: float, its_target: np.ndarray) -> bool:
    """Whether the rest have a clear slope, and the spike's target is at least halfway to where that line leads."""
    x, y = values - values.mean(dtype=float), target - target.mean()
    with np.errstate(all="ignore"):
        slope, correlation = x @ y / (x @ x), x @ y / np.sqrt(x @ x) / np.sqrt(y @ y)
        share = (its_target.mean() - target.mean()) / (slope * (spike - values.mean(dtype=float)))
    return bool(correlation**2 * len(x) > 9 and share > 0.5)
