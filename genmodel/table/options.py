"""The options that settle what a file leaves open. Light to import."""

import functools
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

lazy import click

from genmodel.errors import GenmodelError

DECIMALS = (".", ",")
DATE_ORDERS = ("dmy", "mdy")
FAMILIES = ("normal", "poisson", "gamma", "tweedie")


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line option of the same name. An ordinary file needs none."""

    encoding: str = "utf-8-sig"
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | None = None
    header_row: int | None = None  # counted from 1
    pad_rows: bool = False
    blank: Sequence[str] = ()  # [COL=]VALUE: a word, a number or a date that means a blank
    category: Sequence[str] = ()  # columns of codes
    code: Sequence[str] = ()  # [COL=]NUMBER: a value that is no amount, and gets a flag of its own

    def __post_init__(self) -> None:
        for name in ("blank", "category", "code"):
            object.__setattr__(self, name, _entries(getattr(self, name)))
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        mark = self.delimiter
        if mark is not None and (len(mark) != 1 or mark in '"\r\n\0' or not mark.isascii()):
            raise GenmodelError(f"--delimiter takes one character, or 'tab', not {mark!r}")
        if self.decimal not in (None, *DECIMALS):
            raise GenmodelError(f"--decimal takes '.' or ',', not {self.decimal!r}")
        if self.date_order not in (None, *DATE_ORDERS):
            raise GenmodelError(f"--date-order takes dmy or mdy, not {self.date_order!r}")
        if self.header_row is not None and self.header_row < 1:
            raise GenmodelError("--header-row counts from 1")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise GenmodelError(f"unknown --encoding {self.encoding!r}: try cp1252 or utf-16") from None

    def for_target(self, target: str) -> Self:
        """These options, under which a word that is blank among numbers is also blank in a target of words."""
        return replace(self, blank=(*self.blank, *(f"{target}={word}" for word in self.blank if "=" not in word)))


def _entries(given: Any) -> tuple[str, ...]:
    """One value, several, or a mapping from columns to either."""
    if isinstance(given, Mapping):
        return tuple(f"{column}={value}" for column, values in given.items() for value in _entries(values))
    return tuple(map(str, given)) if isinstance(given, Iterable) and not isinstance(given, str) else (str(given),)


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a click command the reading options, which reach it as one argument, `reading`."""

    @functools.wraps(command)
    def gathered(*args: Any, **given: Any) -> Any:
        reading = ReadOptions(**{field.name: given.pop(field.name) for field in fields(ReadOptions)})
        return command(*args, reading=reading, **given)

    options = [
        click.option("--encoding", default=ReadOptions.encoding, metavar="NAME", help="If not UTF-8: cp1252, utf-16."),
        click.option("--delimiter", metavar="CHAR", help="What separates the cells: one character, or 'tab'."),
        click.option("--decimal", type=click.Choice(DECIMALS), help="The decimal mark, where 1,234 could be either."),
        click.option("--date-order", type=click.Choice(DATE_ORDERS), help="How to read 01/02/2024."),
        click.option("--sheet", metavar="NAME", help="The workbook's sheet."),
        click.option("--header-row", type=int, metavar="N", help="The line that holds the column names."),
        click.option("--pad-rows", is_flag=True, help="Take the cells that a short row lacks as blank."),
        click.option("--blank", multiple=True, metavar="[COL=]VALUE", help="A word or a number that means blank."),
        click.option("--code", multiple=True, metavar="[COL=]VALUE", help="A number that is a code, not an amount."),
        click.option("--category", multiple=True, metavar="COL", help="Read this column as a category."),
    ]
    return functools.reduce(lambda decorated, option: option(decorated), reversed(options), gathered)
