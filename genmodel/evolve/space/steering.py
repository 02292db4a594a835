"""The terms that a user names: reading them, telling when two are the same, and what a ban keeps out."""

from collections.abc import Collection, Hashable, Iterable, Sequence

import numpy as np

from genmodel.errors import GenmodelError, listed, quoted
from genmodel.evolve.options import Options
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.normal import plain
from genmodel.formula import Formula, Node, sums
from genmodel.formula.cells import level_key
from genmodel.formula.digits import shortest
from genmodel.formula.lines import MOST_GROUPS
from genmodel.formula.printing import show
from genmodel.formula.tree import CODE, COLUMN, MEMBER, call, column, columns_of, fold, member, skeleton, walk

_ADDED_BINS = 5


def terms_of(tree: Node) -> list[Node]:
    """The terms of a sum, without their weights and signs."""
    terms = []
    for _, part in sums.summands(tree):
        while part.op == "neg":
            part = part.args[0]
        if columns_of(part):
            terms.append(sums.unweighted(part)[1])
    return terms


def terms_in(text: str, known: Collection[str]) -> list[Node]:
    """The terms that a text names. A column needs no backticks; a plain sum or difference of columns is one term."""
    if text in known:
        return [column(text)]
    try:
        tree = Formula.parse(text).tree
    except GenmodelError as error:
        raise GenmodelError(f"{quoted(text)} is neither a column nor a term: {error}") from None
    if not columns_of(tree):
        raise GenmodelError(f"the term {quoted(text)} uses no column")
    return [tree] if all(part.op == COLUMN for _, part in sums.summands(tree)) else terms_of(tree)


def columns_named(texts: Iterable[str], known: Collection[str]) -> list[str]:
    """The columns that terms to lock or to add read."""
    return list(dict.fromkeys(name for text in texts for term in terms_in(text, known) for name in columns_of(term)))


def given_terms(texts: Iterable[str], data: Data, options: Options, locked: bool) -> list[Node]:
    """Terms to lock or to add. The name of a category, or of any column of a card of steps, stands for some tests."""
    terms: list[Node] = []
    for term in (term for text in texts for term in terms_in(text, list(data.frame))):
        if term.op == COLUMN and term.value in data.categories:
            is_monotone = term.value in (*options.increasing, *options.decreasing)
            terms += _level_tests(term.value, data, 2 if locked and is_monotone else MOST_GROUPS)
        elif term.op == COLUMN and term.value in data.numbers and options.steps:
            terms += _steps(term.value, data, 2 if locked else _ADDED_BINS)
        else:
            require_usable(term, data, f"the {'locked' if locked else 'added'} term {show(term)}")
            terms.append(term)
    return distinct(terms)


def _level_tests(name: str, data: Data, groups: int) -> list[Node]:
    """Of the commonest levels but the first; or of runs of ordered levels, but the lowest."""
    category = data.categories[name]
    if category.order is None:
        return [member(name, [category.levels[code]]) for code in category.commonest(groups)[1:]]
    common = np.flatnonzero(category.counts[category.order] >= data.least)
    runs = np.split(category.order, [run[0] for run in np.array_split(common, groups)[1:] if len(run)])
    return [member(name, [category.levels[code] for code in run]) for run in runs[1:]]


def _steps(name: str, data: Data, bins: int) -> list[Node]:
    """At round numbers near the quantiles."""
    values = data.numbers[name].amounts(slice(None))
    shares = np.arange(1, bins) / bins
    marks = np.nanquantile(values, [shares, shares - 0.02, shares + 0.02], method="lower").T.tolist()
    knots = sorted({knot for mark in marks if (knot := shortest(*mark)) < np.nanmax(values)})
    return [call(">", column(name), knot) for knot in knots or [float(np.nanmin(values))]]


def require_usable(tree: Node, data: Data, subject: str) -> None:
    for node in walk(tree):
        usable = (node.op != MEMBER and node.column in data.numbers) or (
            node.op not in (COLUMN, CODE) and node.column in data.categories
        )
        if node.column is not None and not usable:
            kind = {COLUMN: " of numbers", MEMBER: " of categories"}.get(node.op, "")
            raise GenmodelError(f"{subject} uses {node.column!r}, which is not a usable column{kind}")


def identity(term: Node) -> Node:
    """Equal for terms that differ only by a scale, a shift, or the order of their parts or levels."""

    def canonical(node: Node, args: list[Node]) -> Node:
        if node.op == MEMBER:
            return member(node.value[0], sorted(map(level_key, node.value[1])))
        if node.op in ("<", "<=", ">="):
            greater = Node(">", tuple(args if node.op == "<=" else reversed(args)))
            return greater if node.op == "<" else call("-", 1, greater)
        return Node(node.op, tuple(args), node.value)

    return plain(fold(term, canonical))


def shape(term: Node) -> Hashable:
    """Equal for terms that differ only by their constants."""
    return skeleton(identity(fold(term, lambda n, a: Node(">" if n.op in ("<", ">=") else n.op, tuple(a), n.value))))


def distinct(terms: Iterable[Node]) -> list[Node]:
    """The first of each identity."""
    first: dict[Node, Node] = {}
    for term in terms:
        first.setdefault(identity(term), term)
    return list(first.values())


def banned_terms(text: str, known: Collection[str]) -> list[Node]:
    """What one ban names. A pair `a:b` is given as the product of its columns."""
    if text not in known and ":" in text:
        for place in (i for i, char in enumerate(text) if char == ":"):
            pair = [side.strip().strip("`") for side in (text[:place], text[place + 1 :])]
            if all(name in known for name in pair):
                return [call("*", *map(column, pair))]
        if not any(mark in text for mark in '"`'):
            return [call("*", *(column(side.strip()) for side in text.split(":", 1)))]
    return terms_in(text, known)


def banned_columns(bans: Iterable[str], known: Collection[str]) -> list[frozenset[str]]:
    """The columns that each ban speaks of."""
    return [frozenset(name for term in banned_terms(text, known) for name in columns_of(term)) for text in bans]


class Bans:
    """A column is kept out altogether; several columns, out of any one term; a term on one column, out of every term,
    whatever its constants; and a test of levels keeps those levels from being named.
    """

    def __init__(self, texts: Sequence[str], known: Collection[str]) -> None:
        self.together: list[frozenset[str]] = []
        self.levels: set[tuple[str, str]] = set()
        self._shapes: dict[str, set[Hashable]] = {}
        for text in texts:
            for term in banned_terms(text, known):
                names = columns_of(term)
                if unknown := [name for name in names if name not in known]:
                    raise GenmodelError(
                        f"the ban {quoted(text)} names {quoted(unknown[0])}, which is not among the predictors: "
                        f"{listed(known, 12)}"
                    )
                if len(names) > 1 or identity(term).op == COLUMN:
                    self.together.append(frozenset(names))
                elif term.op == MEMBER:
                    self.levels.update((names[0], level_key(level)) for level in term.value[1])
                else:
                    self._shapes.setdefault(names[0], set()).add(shape(term))

    def __bool__(self) -> bool:
        return bool(self.together or self.levels or self._shapes)

    @property
    def columns(self) -> list[str]:
        return [name for names in self.together if len(names) == 1 for name in names]

    def match(self, node: Node, columns: frozenset[str]) -> bool:
        """Whether this node, which reads `columns`, is itself banned. Its arguments are not looked at."""
        if any(names <= columns for names in self.together):
            return True
        if node.op == MEMBER:
            return any((node.value[0], level_key(level)) in self.levels for level in node.value[1])
        return len(columns) == 1 and (own := self._shapes.get(min(columns))) is not None and shape(node) in own

    def cover(self, term: Node) -> bool:
        return bool(self) and any(self.match(node, frozenset(columns_of(node))) for node in walk(term))
