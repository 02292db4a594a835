"""Trees and clauses to text. Parsing the text gives the same tree back."""

import math
from collections import Counter

from genmodel.formula.clause import Clause, Clauses
from genmodel.formula.primitives import ATOM, COMPARISON, KEYWORDS, NEGATION, POWER, PRIMITIVES, PRODUCT, SUM
from genmodel.formula.sums import summands
from genmodel.formula.tree import CODE, COLUMN, CONSTANT, MEMBER, MISSING, Node, fold, walk

Piece = tuple[str, int]  # text, and how tightly it binds
_ONE_LINE = 72
NOTED = ":"  # in a tree that is to be shown: its one argument, with the clause that is its value


def number(value: float) -> str:
    """The shortest text that reads back as this very double."""
    return repr(float(value)).removesuffix(".0").replace("e+", "e").replace("e-0", "e-")


def name_text(name: str) -> str:
    if name.isascii() and name.isidentifier() and name not in KEYWORDS and name not in PRIMITIVES:
        return name
    return "`" + name.replace("`", "``") + "`"


def level_text(level: str) -> str:
    return '"' + level.replace('"', '""') + '"'


def show(tree: Node) -> str:
    """An expression on one line."""
    return " ".join(_lines(tree))


def annotated(tree: Node, clauses: Clauses) -> tuple[Node, Clauses]:
    """The tree to show, and the clauses to list after it. A part that occurs once has its clause beside it."""
    parts = {subject for subject in clauses if subject.args and subject != tree}
    counts = Counter(node for node in walk(tree) if node in parts) if parts else {}
    if not (once := {part for part, count in counts.items() if count == 1}):
        return tree, clauses

    def note(node: Node, args: list[Node]) -> Node:
        shown = Node(node.op, tuple(args), node.value)
        return Node(NOTED, (shown,), clauses[node]) if node in once else shown

    return fold(tree, note), {subject: clause for subject, clause in clauses.items() if subject not in once}


def document(tree: Node, clauses: Clauses) -> str:
    """A whole formula: a long sum gets a line for each term, and every listed clause a line of its own."""
    shown, clauses = annotated(tree, clauses)
    text = show(shown)
    if len(text) > _ONE_LINE:
        wrapped = tree.op == "exp"
        text = "\n        ".join(_lines(shown.args[0] if wrapped else shown))
        text = f"exp({text})" if wrapped else text
    if not clauses:
        return text if "\n" not in text else f"score = {text}"
    lines = [
        f"{'score' if subject == tree and tree.args else show(subject)}: {clause_text(clause)}"
        for subject, clause in clauses.items()
    ]
    return f"score = {text}\nwhere   " + ";\n        ".join(lines)


def _lines(tree: Node) -> list[str]:
    (_, first), *rest = summands(tree)
    head = _bracket(fold(first, _piece), SUM if rest else 0)
    return [head, *(f"{'+' if sign > 0 else '-'} {_bracket(fold(part, _piece), PRODUCT)}" for sign, part in rest)]


def _bracket(piece: Piece, needed: int) -> str:
    return piece[0] if piece[1] >= needed else f"({piece[0]})"


def _piece(node: Node, args: list[Piece]) -> Piece:
    if node.op == CONSTANT:
        return "pi" if node.value == math.pi else number(node.value), NEGATION if node.value < 0 else ATOM
    if node.op == COLUMN:
        return name_text(node.value), ATOM
    if node.op == MISSING:
        return f"missing({name_text(node.value)})", ATOM
    if node.op == MEMBER:
        name, levels = node.value
        listed = ", ".join(map(level_text, levels))
        return f"{name_text(name)} {f'= {listed}' if len(levels) == 1 else f'in ({listed})'}", COMPARISON
    if node.op == CODE:
        return f"{name_text(node.value[0])} is {number(node.value[1])}", COMPARISON
    if node.op == NOTED:
        return f"({args[0][0]}: {clause_text(node.value)})", ATOM
    precedence = PRIMITIVES[node.op].precedence
    if precedence == ATOM:
        return f"{node.op}({', '.join(text for text, _ in args)})", ATOM
    if precedence == NEGATION:
        return f"-{_bracket(args[0], POWER)}", NEGATION
    if precedence == POWER:
        return f"{_bracket(args[0], ATOM)}^{_bracket(args[1], NEGATION)}", POWER
    left = _bracket(args[0], precedence + (precedence == COMPARISON))
    return f"{left} {node.op} {_bracket(args[1], precedence + 1)}", precedence


def clause_text(clause: Clause) -> str:
    parts = []
    if clause.origin is not None:
        parts.append(f"days since {clause.origin.isoformat()}")
    if clause.fill is not None:
        filled = " or ".join(["blank", *map(number, clause.codes)])
        parts.append(f"{filled} is {level_text(clause.fill) if isinstance(clause.fill, str) else number(clause.fill)}")
    if clause.held is not None:
        parts.append(range_text(*clause.held))
    return ", ".join(parts)


def range_text(low: float, high: float) -> str:
    if high == math.inf:
        return f"at least {number(low)}"
    return f"at most {number(high)}" if low == -math.inf else f"held to {number(low)}..{number(high)}"
