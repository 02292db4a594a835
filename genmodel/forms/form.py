"""A formula with named constants, as the user typed it."""

import difflib
import math
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

from genmodel.errors import GenmodelError, listed, quoted
from genmodel.formula import Node, parsing, printing
from genmodel.formula.clause import Clauses
from genmodel.formula.tree import COLUMN, MEMBER, OPEN, columns_of, walk

_NAME = r"`(?:[^`]|``)+`|[^`@=:]+"
_SPELLING = re.compile(
    rf"(?P<name>{_NAME})(?:@(?P<by>{_NAME}))?(?:=(?P<start>[^:]+))?(?::(?P<low>.*?)\.\.(?P<high>.*))?", re.DOTALL
)


class Parameter(NamedTuple):
    name: str
    by: str | None = None  # a category: each of its levels has a value of its own
    start: float | None = None
    low: float = -math.inf
    high: float = math.inf

    def __str__(self) -> str:
        names = "@".join(printing.name_text(name) for name in (self.name, self.by) if name is not None)
        ends = "..".join(printing.number(end) if math.isfinite(end) else "" for end in (self.low, self.high))
        start = "" if self.start is None else f"={printing.number(self.start)}"
        return names + start + ("" if ends == ".." else f":{ends}")


@dataclass(frozen=True, init=False)
class Form:
    """`params` are spelled `NAME[@CATEGORY][=START][:LOW..HIGH]`; or they map names to starts or (start, low, high).

    `?(a, b)` in the text is a part that is left open, to be evolved over those columns.
    """

    text: str
    params: tuple[str, ...]
    parameters: tuple[Parameter, ...] = field(repr=False, compare=False)
    tree: Node = field(repr=False, compare=False)  # in which the parameters are still columns
    clauses: Clauses = field(repr=False, compare=False)

    def __init__(self, text: str, params: str | Iterable[str] | Mapping[str, Any] | None = ()) -> None:
        if not isinstance(text, str):
            raise GenmodelError(f'a form is text, such as "Vm * conc / (K + conc)", not {quoted(text)}')
        tree, clauses = parsing.parse(text, open_parts=True)
        parameters = _parameters(params)
        vars(self).update(text=text, params=tuple(map(str, parameters)), parameters=parameters)
        vars(self).update(tree=tree, clauses=frozendict(clauses))
        self._require_consistent()

    def __reduce__(self) -> tuple[Any, ...]:
        return Form, (self.text, self.params)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.parameters)

    @property
    def open_parts(self) -> tuple[Node, ...]:
        return tuple(dict.fromkeys(node for node in walk(self.tree) if node.op == OPEN))

    @property
    def is_open(self) -> bool:
        return bool(self.open_parts)

    @property
    def columns(self) -> tuple[str, ...]:
        """All that it reads."""
        typed = [name for name in columns_of(self.tree) if name not in self.names]
        return tuple(dict.fromkeys([*typed, *self.categories, *(n for part in self.open_parts for n in part.value)]))

    @property
    def categories(self) -> tuple[str, ...]:
        """The columns that must be read as categories. One that is also used as a number stays a number."""
        tested = [node.value[0] for node in walk(self.tree) if node.op == MEMBER]
        return tuple(dict.fromkeys([*tested, *(each.by for each in self.parameters if each.by is not None)]))

    def check(self, columns: Collection[str]) -> None:
        """Raise unless each name is either one of these columns or a parameter."""
        if both := [name for name in self.names if name in columns]:
            raise GenmodelError(f"{quoted(both[0])} is both a parameter and a column: give the parameter another name")
        if not (unknown := [name for name in self.columns if name not in columns]):
            return
        known = {str(name).casefold(): name for name in (*columns, *self.names)}
        close = difflib.get_close_matches(unknown[0].casefold(), known, 1)
        hint = f"did you mean {quoted(known[close[0]])}? Name" if close else "name"
        if self.tree.op == "=" and self.tree.args[0].column == unknown[0]:
            hint = "give the right-hand side alone, and name"
        raise GenmodelError(
            f"the form uses {listed(unknown)}, which {'is' if len(unknown) == 1 else 'are'} neither a column nor a "
            f"parameter: {hint} each constant to fit with --param (params= in Python)"
        )

    def _require_consistent(self) -> None:
        leaves = [node for node in walk(self.tree) if node.column is not None]
        numbers = {leaf.value for leaf in leaves if leaf.op == COLUMN}
        as_columns = {leaf.column for leaf in leaves if leaf.op != COLUMN} | {each.by for each in self.parameters}
        as_columns |= {name for part in self.open_parts for name in part.value}
        as_columns |= {subject.value for subject in self.clauses if subject.op == COLUMN}
        for name in self.names:
            if self.names.count(name) > 1:
                raise GenmodelError(f"the parameter {quoted(name)} is given twice")
            if name in as_columns:
                raise GenmodelError(f"the parameter {quoted(name)} stands where the form needs a column")
            if name not in numbers:
                raise GenmodelError(f"the parameter {quoted(name)} is not in the form {quoted(self.text)}")
        if both := [name for name in self.categories if name in numbers]:
            raise GenmodelError(f"the form uses column {quoted(both[0])} both as a number and as a category")


def _parameters(params: Any) -> tuple[Parameter, ...]:
    if isinstance(params, Mapping | frozendict):
        return tuple(_checked(_given(_spelled(name), value)) for name, value in params.items())
    texts = (
        () if params is None else params if isinstance(params, Iterable) and not isinstance(params, str) else [params]
    )
    return tuple(_checked(_spelled(text)) for text in texts)


def _spelled(text: Any) -> Parameter:
    if not (match := isinstance(text, str) and _SPELLING.fullmatch(text.strip())):
        raise GenmodelError(
            f"cannot read the parameter {quoted(text)}: write NAME[@CATEGORY][=START][:LOW..HIGH], "
            "such as K, K=0.1, K=0.1:0..5, K:0.. or rate@subject"
        )
    named = Parameter(_unquoted(match["name"]), match["by"] and _unquoted(match["by"]))
    return _given(named, tuple((match[part] or "").strip() or None for part in ("start", "low", "high")))


def _unquoted(name: str) -> str:
    return name[1:-1].replace("``", "`") if name.startswith("`") else name.strip()


def _given(parameter: Parameter, value: Any) -> Parameter:
    values = tuple(value) if isinstance(value, tuple | list) else (value, None, None)
    name = quoted(parameter.name)
    if len(values) != 3 or not all(each is None or isinstance(each, Real | str) for each in values):
        raise GenmodelError(f"the parameter {name} takes a start, None or (start, low, high), not {quoted(value)}")
    try:
        numbers = {part: float(each) for part, each in zip(("start", "low", "high"), values) if each is not None}
    except ValueError:
        given = listed([each for each in values if each is not None])
        raise GenmodelError(f"the start and bounds of the parameter {name} must be numbers, not {given}") from None
    return parameter._replace(**numbers)  # type: ignore[arg-type]


def _checked(parameter: Parameter) -> Parameter:
    name, _, start, low, high = parameter
    if not low < high:
        raise GenmodelError(
            f"the lower bound of {quoted(name)} must be below its upper: to fix a constant, write it as a number"
        )
    if start is not None and not (math.isfinite(start) and low <= start <= high):
        raise GenmodelError(f"the start of {quoted(name)}, {start:g}, must be finite and within its bounds")
    return parameter
