"""Text to trees and clauses, by operator precedence on explicit stacks."""

import math
import re
from collections.abc import Mapping
from datetime import date
from typing import Any, NamedTuple, NoReturn

from genmodel.errors import GenmodelError
from genmodel.formula.clause import Clause
from genmodel.formula.primitives import ATOM, COMPARISON, NEGATION, POWER, PRIMITIVES, is_primitive
from genmodel.formula.sums import split
from genmodel.formula.tree import COLUMN, CONSTANT, OPEN, Node, coded, column, constant, fold, member, missing

MAX_LENGTH = 1_000_000  # characters
MAX_NODES = 50_000
MAX_DEPTH = 500  # levels of nesting in one term

_TOKEN = re.compile(
    r"""\s*(?:
      (?P<number>(?:[0-9]+(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | (?P<word>[^\W\d]\w*)
    | `(?P<name>(?:[^`]|``)*+)`
    | "(?P<level>(?:[^"]|"")*+)"
    | (?P<sign>\.\.|\*\*|[<>!=]=|[-+*/^<>=(),:;−?])
    | (?P<end>\Z)
    | (?P<stray>.))""",
    re.VERBOSE | re.DOTALL,
)
_ALIASES = {"**": "^", "==": "=", "−": "-"}


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


class _Open(NamedTuple):
    """An open bracket: its function, if any, and how many operands stood before it."""

    function: str | None
    base: int


def parse(
    text: str, operators: Mapping[str, str] = frozendict(), open_parts: bool = False
) -> tuple[Node, dict[Node, Clause]]:
    """Read `[score =] expression [where clause; clause...]`. `operators` maps names of functions to their `op`.

    With `open_parts`, `?(a, b)` is read as a leaf.
    """
    if len(text) > MAX_LENGTH:
        raise GenmodelError(f"the formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}")
    return _Parser(text, operators, open_parts).formula()


class _Parser:
    def __init__(self, text: str, operators: Mapping[str, str], open_parts: bool) -> None:
        self.text, self.operators, self.open_parts, self.nodes = text, operators, open_parts, 0
        self.clauses: dict[Node, Clause] = {}
        self.token = self._scan(0)

    def formula(self) -> tuple[Node, dict[Node, Clause]]:
        if self._accept("score"):
            self._expect("=", "= after score (a column of that name goes in backticks)")
        tree = self._expression()
        depth = max(
            (fold(term, lambda _, below: 1 + max(below, default=0)) for _, term in split(tree).terms), default=0
        )
        if depth > MAX_DEPTH:
            raise GenmodelError(f"the formula is nested {depth:,} deep; the limit is {MAX_DEPTH}")
        more = self._accept("where")
        while more:
            self._note_clause(tree if self._accept("score") else self._expression())
            more = self._accept(";") and self.token.kind != "end"
        if self.token.kind != "end":
            self._fail("an operator or the end (a name with spaces goes in backticks)")
        return tree, self.clauses

    def _note_clause(self, subject: Node) -> None:
        if subject in self.clauses:
            self._fail("one clause for each subject")
        self._expect(":")
        self.clauses[subject] = self._clause()

    def _expression(self) -> Node:
        operands: list[Node] = []
        pending: list[str | _Open] = []
        brackets = 0

        def reduce(binding: int) -> None:
            while pending and isinstance(op := pending[-1], str) and PRIMITIVES[op].precedence >= binding:
                if binding == COMPARISON == PRIMITIVES[op].precedence:
                    self._fail("brackets, as comparisons do not chain")
                pending.pop()
                self._apply(op, operands)

        while True:
            if len(pending) > 3 * MAX_DEPTH:
                raise GenmodelError(f"the formula is nested too deep; the limit is {MAX_DEPTH}")
            if self._accept("-"):
                pending.append("neg")
                continue
            if self._accept("+"):
                continue
            if (function := self._function()) or self._accept("("):
                pending.append(_Open(function, len(operands)))
                brackets += 1
                continue
            operands.append(self._leaf())
            while True:
                if self._at("in") or (self._at("=", "!=") and self._peek().kind == "level"):
                    reduce(COMPARISON)
                    operands.append(self._category_test(operands.pop()))
                elif self._at("is"):
                    reduce(COMPARISON)
                    operands.append(self._code_test(operands.pop()))
                elif brackets and self._at(")", ":"):
                    reduce(0)
                    self._close(pending.pop(), operands)
                    brackets -= 1
                else:
                    break
            if brackets and self._accept(","):
                reduce(0)
            elif self.token.kind == "sign" and self.token.text in PRIMITIVES:
                precedence = PRIMITIVES[self.token.text].precedence
                reduce(ATOM if precedence == POWER else precedence)  # ^ groups from the right
                pending.append(self._advance().text)
            elif brackets:
                self._fail("an operator or )")
            else:
                reduce(0)
                return operands[0]

    def _apply(self, op: str, operands: list[Node]) -> None:
        args = tuple(operands[-PRIMITIVES[op].arity :])
        del operands[-len(args) :]
        negative = PRIMITIVES[op].precedence == NEGATION and args[0].op == CONSTANT
        operands.append(constant(-args[0].value) if negative else Node(op, args))
        self._count()

    def _count(self) -> None:
        self.nodes += 1
        if self.nodes > 2 * MAX_NODES:  # the clauses may name as many again; `Formula` holds the exact limit
            raise GenmodelError(f"the formula has too many nodes; the limit is {MAX_NODES:,}")

    def _close(self, bracket: Any, operands: list[Node]) -> None:
        if self._at(":") and not bracket.function:
            self._note_clause(operands[-1])
        self._expect(")", ") (a part with a clause goes in brackets of its own)")
        given = len(operands) - bracket.base
        wanted = PRIMITIVES[bracket.function].arity if bracket.function else 1
        if given != wanted:
            name = PRIMITIVES[bracket.function].name if bracket.function else "a bracket"
            raise GenmodelError(f"{name} takes {wanted} argument(s), not {given}")
        if bracket.function:
            self._apply(bracket.function, operands)

    def _function(self) -> str | None:
        name = self.token.text
        if self.token.kind != "word" or name == "missing" or self._peek()[:2] != ("sign", "("):
            return None
        if not is_primitive(name) and name not in self.operators:
            raise GenmodelError(f"unknown function {name}: if it is your own primitive, genmodel.register it first")
        self._advance()
        self._advance()
        return self.operators.get(name, name)

    def _leaf(self) -> Node:
        self._count()
        if self.token.kind == "number":
            return constant(self._number())
        if self._accept("pi"):
            return constant(math.pi)
        if self._accept("missing"):
            self._expect("(")
            leaf = missing(self._name())
            self._expect(")")
            return leaf
        if self.open_parts and self._accept("?"):
            self._expect("(", "the columns of the open part, as in ?(a, b)")
            names = [self._name()]
            while self._accept(","):
                names.append(self._name())
            self._expect(")")
            return Node(OPEN, (), tuple(dict.fromkeys(names)))
        return column(self._name())

    def _name(self) -> str:
        if self.token.kind not in ("word", "name") or self._at("where", "in"):
            self._fail("a column, a number or (")
        return self._advance().text

    def _number(self) -> float:
        sign = -1 if self._accept("-") else 1
        if self.token.kind != "number" or not math.isfinite(float(self.token.text)):
            self._fail("a finite number")
        return sign * float(self._advance().text) + 0.0

    def _level(self) -> str:
        self._count()
        if self.token.kind != "level":
            self._fail("a level in double quotes")
        return self._advance().text

    def _category_test(self, subject: Node) -> Node:
        if subject.op != COLUMN:
            self._fail("a lone column on the left of a category test; put the test in brackets")
        op = self._advance().text
        if op != "in":
            test = member(subject.value, [self._level()])
            return test if op == "=" else Node("-", (constant(1), test))
        self._expect("(")
        levels = [self._level()]
        while self._accept(","):
            levels.append(self._level())
        self._expect(")")
        return member(subject.value, levels)

    def _code_test(self, subject: Node) -> Node:
        if subject.op != COLUMN:
            self._fail("a lone column on the left of a test for a code; put the test in brackets")
        self._advance()
        test = coded(subject.value, self._number())
        if self.token.kind == "sign" and self.token.text in PRIMITIVES:
            self._fail("brackets around the test for a code")
        return test

    def _clause(self) -> Clause:
        said: dict[str, Any] = {}
        while not said or self._accept(","):
            if "origin" not in said and self._accept("days"):
                self._expect("since")
                said["origin"] = self._date()
            elif "fill" not in said and self._accept("blank"):
                while self._accept("or"):
                    self._count()
                    said.setdefault("codes", []).append(self._number())
                self._expect("is")
                said["fill"] = self._level() if self.token.kind == "level" else self._number()
            elif "held" not in said and self._accept("held"):
                self._expect("to")
                low = self._number()
                self._expect("..")
                said["held"] = low, self._number()
            elif "held" not in said and self._accept("at"):
                if self._accept("least"):
                    said["held"] = self._number(), math.inf
                else:
                    self._expect("most", "least or most")
                    said["held"] = -math.inf, self._number()
            else:
                self._fail("'days since', 'blank is' or a range ('held to', 'at least', 'at most'), each at most once")
        return Clause(codes=tuple(said.pop("codes", ())), **said)

    def _date(self) -> date:
        start = self.token.start
        try:
            day = date.fromisoformat(self.text[start : start + 10])
        except ValueError:
            self._fail("a date, as 2024-01-31")
        self.token = self._scan(start + 10)
        return day

    def _scan(self, position: int) -> _Token:
        match = _TOKEN.match(self.text, position)
        assert match and match.lastgroup
        kind, text, self.position = match.lastgroup, match[match.lastgroup], match.end()
        if kind in ("name", "level"):
            quote = "`" if kind == "name" else '"'
            return _Token(kind, text.replace(quote * 2, quote), match.start(kind) - 1)
        return _Token(kind, _ALIASES.get(text, text), match.start(kind))

    def _peek(self) -> _Token:
        position = self.position
        token = self._scan(position)
        self.position = position
        return token

    def _advance(self) -> _Token:
        token, self.token = self.token, self._scan(self.position)
        return token

    def _at(self, *texts: str) -> bool:
        return self.token.text in texts and self.token.kind in ("word", "sign")

    def _accept(self, text: str) -> bool:
        return self._at(text) and bool(self._advance())

    def _expect(self, text: str, wanted: str | None = None) -> None:
        if not self._accept(text):
            self._fail(wanted or text)

    def _fail(self, wanted: str) -> NoReturn:
        start = self.token.start
        found = "the end" if self.token.kind == "end" else repr(self.text[start : start + 20])
        raise GenmodelError(f"cannot read the formula at character {start + 1}: expected {wanted}, found {found}")
