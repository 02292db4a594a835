"""Text to numbers: decimal commas, thousands marks, currency signs, percentages and accountants' brackets."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genmodel.errors import quoted
from genmodel.table import text
from genmodel.table.grid import CellError

_CURRENCY = r"(?:us\$|r\$|[$€£¥₹₩₽₺₪])"
_SPACE = "[ \xa0\u202f\u2009]"
_GAP = "[ \xa0\u202f\u2009'’]"
_INFINITY = "[-+]?(?:inf|infinity|∞)"


def _pattern(point: str, group: str) -> str:
    whole = (
        f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:(?:[{group}][0-9]{{3}})+|(?:{_GAP}[0-9]{{3}})+)"
        f"|[1-9][0-9]?(?:[{group}][0-9]{{2}})+[{group}][0-9]{{3}})"  # lakhs and crores
    )
    digits = f"(?:{whole}(?:[{point}][0-9]*)?|[{point}][0-9]+)"
    amount = f"(?:{_CURRENCY}{_SPACE}*)?{digits}(?:{_SPACE}*(?:{_CURRENCY}|%))?"
    forms = [
        f"[-+−–]?{amount}",
        f"{_CURRENCY}{_SPACE}*(?:[-−]{digits}|[(]{digits}[)])",
        f"[(]{amount}[)]",
        f"{amount}-",
        f"[-+−]?{digits}e[-+]?[0-9]+",
        _INFINITY,
    ]
    return f"^(?:{'|'.join(forms)})$"


PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}  # of a number in lower case, by decimal mark
_EITHER = re.compile("|".join(PATTERNS.values()))
_WITH_COMMA = re.compile(PATTERNS[","])
_WITH_UNIT = re.compile(r"[-+]?[0-9][0-9.,]*\s*((?:[^\W\d_]|°)[^\s0-9]{0,11})")


def is_number(cell: str) -> bool:
    return bool(_EITHER.match(cell.strip().lower()))


def plain(cells: Any) -> np.ndarray | None:
    """The fast path, for a column written as programs write numbers; None for any other."""
    values = text.cast(cells, pa.float64())
    if values is None:
        return None
    # One cell such as 0.5 shows that the points are not thousands marks, and the first few nearly always have one.
    for part in (cells[:10], cells):
        dotted = part.filter(pc.match_substring(part, "."))[: text.PROBE].to_pylist()
        if not all(map(_WITH_COMMA.match, dotted)):
            return values
    return None if dotted else values


def has_codes(cells: Any) -> bool:
    """Whether these are digits with leading zeros, such as postcodes, which name things and measure nothing."""
    zeros = cells.filter(pc.starts_with(cells, "0"))
    padded = pc.and_(pc.ascii_is_decimal(zeros), pc.greater(pc.binary_length(zeros), 1))
    return bool(pc.any(padded).as_py()) and not text.matches(cells, "[0-9][.,][0-9]").any()


def unit_of(cells: Any) -> str:
    """The word typed after the numbers, as in `12 kg`. A few values such as 3G, 4G and 5G are levels instead."""
    seen = pc.unique(cells[: 5 * text.PROBE].drop_null()).to_pylist()
    units = [match[1] for cell in seen if (match := _WITH_UNIT.fullmatch(cell))]
    return units[0] if len(units) > max(20, len(seen) / 2) and len(set(units)) == 1 else ""


def without_unit(cells: Any, unit: str) -> Any:
    return pc.replace_substring_regex(cells, rf"([0-9]){_SPACE}*\Q{unit}\E$", r"\1") if unit else cells


class Numbers:
    """A column of tidy text, read under both decimal marks."""

    def __init__(self, cells: Any) -> None:
        self.cells = cells
        self.fits = {mark: text.matches(cells, pattern) for mark, pattern in PATTERNS.items()}
        self.readable = self.fits["."] | self.fits[","]

    @property
    def symbol(self) -> str:
        """The currency or percent sign of the first cells; "" if they have none."""
        first = self.cells.drop_null()[: 5 * text.PROBE].to_pylist()
        return found[0] if (found := re.search(f"{_CURRENCY}|%", " ".join(first))) else ""

    def proven_mark(self) -> str | None:
        """The decimal mark, if some cells allow no other."""
        votes = {mark: int((self.readable & ~self.fits[_other(mark)]).sum()) for mark in PATTERNS}
        return max(votes, key=votes.__getitem__) if any(votes.values()) else None

    def settle_mark(self, usual: Callable[[str], str | None]) -> str | None:
        """None if no cell has a mark. `usual` says how the rest of the file would read a cell such as 1,234."""
        if mark := self.proven_mark():
            return mark
        marked = self.readable & text.matches(self.cells, "[.,]")
        if not marked.any():
            return None
        row = int(marked.argmax())
        if mark := usual(self.cells[row].as_py()):
            return mark
        problem = "could have a decimal mark or a thousands mark: give --decimal . or --decimal ,"
        raise CellError(row, f"{quoted(self.cells[row])} {problem}")

    def values(self, mark: str) -> np.ndarray:
        if (misfit := self.readable & ~self.fits[mark]).any():
            row = int(misfit.argmax())
            problem = f"does not fit the column's decimal mark {mark!r}: correct it, or give --decimal {_other(mark)}"
            raise CellError(row, f"{quoted(self.cells[row])} {problem}")
        cells = pc.replace_substring(pc.replace_substring(self.cells, _other(mark), ""), mark, ".")
        values = text.cast(cells, pa.float64())
        return self._decorated(cells) if values is None else values

    def _decorated(self, cells: Any) -> np.ndarray:
        sign = np.where(text.matches(cells, "^[^0-9]*[-−–(]|-$"), -1.0, 1.0)
        infinite = text.matches(cells, "inf|∞")
        digits = pc.replace_substring_regex(cells, f"^[^0-9.]+|[^0-9.]+$|{_GAP}", "")
        digits = pc.if_else(pa.array(infinite), "inf", digits)
        percent = text.matches(cells, "%")
        if percent.any():  # moving the exponent, unlike dividing, gives 12.3% the very bits of 0.123
            digits = pc.if_else(pa.array(percent), pc.replace_substring_regex(digits, "(.)$", r"\1e-2"), digits)
        values = sign * digits.cast(pa.float64()).to_numpy(zero_copy_only=False) + 0.0
        if percent.any():
            self._require_one_unit(percent, ~percent & np.isfinite(values) & (values != 0))
        signs = pc.struct_field(pc.extract_regex(cells, f"(?P<sign>{_CURRENCY})"), "sign")
        codes, seen = text.distinct(signs)
        if len(seen) > 1:
            self._require_one_unit(codes == 0, codes > 0)
        return values

    def _require_one_unit(self, some: np.ndarray, others: np.ndarray) -> None:
        if others.any():
            first, row = sorted([int(some.argmax()), int(others.argmax())])
            problem = f"is in other units than {quoted(self.cells[first])}: write the column in one, or --drop it"
            raise CellError(row, f"{quoted(self.cells[row])} {problem}")


def _other(mark: str) -> str:
    return "," if mark == "." else "."
