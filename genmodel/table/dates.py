"""Text to moments in UTC. Nothing here depends on today's date, the locale or the machine's time zone."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genmodel.errors import quoted
from genmodel.table import text
from genmodel.table.column import DateOrder
from genmodel.table.grid import CellError

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = f"(?P<name>{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?[.]?"
_WEEKDAY = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = "(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_YEAR = "(?P<year>[0-9]{4}|[0-9]{2})"
_TIME = (
    "(?:(?:t|:|,? +)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}(?:[.][0-9]+)?))?"
    "[ \u202f]?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<zone>[-+][0-9]{2}):?(?P<zone_minute>[0-9]{2})?)?)?"
)
_FORMS = [
    "(?P<year>[0-9]{4})[-/.](?P<month>[0-9]{1,2})[-/.](?P<day>[0-9]{1,2})",
    "(?P<year>(?:19|20)[0-9]{2})-(?P<month>0[1-9]|1[0-2])",
    f"(?P<first>[0-9]{{1,2}})/(?P<next>[0-9]{{1,2}})/{_YEAR}",
    "(?P<first>[0-9]{1,2})[-.](?P<next>[0-9]{1,2})[-.](?P<year>[0-9]{4})",
    "(?P<first>[0-9]{2})[-.](?P<next>[0-9]{2})[-.](?P<year>[0-9]{2})",
    f"{_WEEKDAY}{_DAY}[.]?[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
    f"{_WEEKDAY}{_NAME}[-/ ]{_DAY},?[-/ ]{_YEAR}",
    f"{_NAME}[- ](?P<year>[0-9]{{4}})",
]
_PIVOT = 50  # two-digit years run from 1950 to 2049


def iso(cells: Any) -> np.ndarray | None:
    """The fast path, for a column all in ISO 8601; None for any other."""
    values = text.cast(cells, pa.timestamp("us"))
    return text.cast(cells, pa.timestamp("us", "UTC")) if values is None else values


def have_zones(cells: Any) -> bool:
    """Whether the first of these dates have a time with a zone."""
    return bool(text.matches(cells.drop_null()[: text.PROBE], "(?i):[0-9]{2}.*([-+][0-9]{2}|z|utc|gmt)").any())


class Dates:
    """A column of tidy text, split into the fields of a date. Each distinct cell is worked on once."""

    def __init__(self, cells: Any) -> None:
        self.codes, self.seen = text.distinct(cells)
        self.fields: dict[str, np.ndarray] = {}
        left = np.arange(len(self.seen))
        for form in _FORMS:
            found = pc.extract_regex(self.seen.take(left), f"^{form}{_TIME}$")
            hit = text.flags(found.is_valid())
            for field in found.type if hit.any() else ():
                self._field(field.name)[left[hit]] = _figures(field.name, found.drop_null().field(field.name))
            left = left[~hit]
        self.readable = np.append(~np.isnan(self._field("year")), False)[self.codes]

    def settle_order(self, usual: DateOrder | None) -> DateOrder | None:
        """Whether the day or the month comes first; None if no cell raises the question."""
        first, following = self._field("first"), self._field("next")
        votes: dict[DateOrder, int] = {"dmy": int((first > 12).sum()), "mdy": int((following > 12).sum())}
        if any(votes.values()):
            return max(votes, key=votes.__getitem__)
        doubtful = ~np.isnan(first) & (first != following)
        if usual is None and doubtful.any():
            raise self._error(doubtful, "could have the day or the month first: give --date-order dmy or mdy")
        return usual if doubtful.any() else None

    def values(self, order: str | None) -> np.ndarray:
        field = self._field
        day, month = (field("next"), field("first")) if order == "mdy" else (field("first"), field("next"))
        day = np.nan_to_num(np.fmax(day, field("day")), nan=1).astype(int)
        month = np.fmax(month, np.fmax(field("month"), field("name"))).astype(int)
        months = ((self._years() - 1970) * 12 + month - 1).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
        hour, minute, second, zone_minute = (
            np.nan_to_num(field(name)) for name in ("hour", "minute", "second", "zone_minute")
        )
        wrong = (month < 1) | (month > 12) | (days.astype(months.dtype) != months)
        if (wrong := wrong | (hour > 24) | (minute > 59) | (second >= 61)).any():
            reading = f" when read as {order}: correct it, or give another --date-order" if order else ""
            raise self._error(wrong, f"is not in the calendar{reading}")
        hour = np.where(np.isnan(field("half")), hour, hour % 12 + field("half"))
        zone = np.nan_to_num(field("zone"))
        minutes = (hour - zone) * 60 + minute - np.copysign(zone_minute, zone)
        moments = days + np.rint((minutes * 60 + second) * 1e6).astype("timedelta64[us]")
        return np.append(moments, np.datetime64("NaT", "us"))[self.codes]

    def _years(self) -> np.ndarray:
        years = self._field("year").astype(int)
        early, late = (years >= _PIVOT - 5) & (years < _PIVOT), (years >= _PIVOT) & (years < _PIVOT + 5)
        if early.any() and late.any():  # neighbours, which the window would set a century apart
            raise self._error(early, "could be in either century: save the years with four digits, or --drop it")
        return years + np.select([years < _PIVOT, years < 100], [2000, 1900], 0)

    def _field(self, name: str) -> np.ndarray:
        if name not in self.fields:
            self.fields[name] = np.full(len(self.seen), np.nan)
        return self.fields[name]

    def _error(self, among_seen: np.ndarray, problem: str) -> CellError:
        code = int(among_seen.argmax())
        return CellError(int((self.codes == code).argmax()), f"{quoted(self.seen[code])} {problem}")


def _figures(name: str, cells: pa.Array) -> np.ndarray:
    if name in ("name", "half"):
        words, scale, start = (_MONTHS, 1, 1) if name == "name" else (("am", "pm"), 12, 0)
        return pc.index_in(cells, pa.array(words, cells.type)).to_numpy(zero_copy_only=False) * scale + start
    return pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.float64()).to_numpy(zero_copy_only=False)
