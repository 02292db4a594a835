"""How one formula differs from another: constant by constant, and in sentences."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

from genmodel.errors import counted
from genmodel.evolve.space.steering import identity, shape
from genmodel.formula import Formula, Node, sums
from genmodel.formula.printing import show
from genmodel.formula.tree import CONSTANT, columns_of, skeleton, walk

type Weighted = tuple[float, Node]


class Constant(NamedTuple):
    term: str  # as the old formula has it, if it does; empty for the intercept
    name: str  # "intercept", "weight", or "constant 1" and so on from the left of the term
    old: float | None  # None in a term that was put in
    new: float | None  # None in a term that was taken out


def side_by_side(old: Formula, new: Formula) -> list[Constant]:
    """The intercept, each term's weight, and the constants inside a term that differ."""
    before, after = sums.split(old.tree), sums.split(new.tree)
    table = [Constant("", "intercept", before.intercept, after.intercept)]
    for ours, theirs in _paired(before.terms, after.terms, [lambda term: term, skeleton]):
        text = show((ours or theirs or before.terms[0])[1])
        table.append(Constant(text, "weight", ours[0] if ours else None, theirs[0] if theirs else None))
        if ours and theirs:
            pairs = enumerate(zip(_constants(ours[1]), _constants(theirs[1])), 1)
            table += [Constant(text, f"constant {i}", a, b) for i, (a, b) in pairs if a != b]
    return table


def described(start: Sequence[Node], result: Formula, reasons: Mapping[Node, str]) -> tuple[str, ...]:
    """What became of a start's terms. `reasons` say why some could not be used at all."""
    found = [entry for entry in sums.split(result.tree).terms if columns_of(entry[1])]
    kept, sentences, added = 0, [], []
    for ours, theirs in _paired([(1.0, term) for term in start], found, [identity, shape]):
        match ours, theirs:
            case (_, old), (_, new) if identity(old) == identity(new):
                kept += 1
            case (_, old), (_, new):
                sentences.append(f"Changed {show(old)} to {show(new)}.")
            case (_, old), None:
                sentences.append(f"Removed {show(old)}" + (f", which {reasons[old]}." if old in reasons else "."))
            case None, (_, new):
                added.append(show(new))
    if added:
        sentences.append(f"Added {'; '.join(added)}.")
    if not sentences:
        return ("The search found no better terms than the start's.",)
    return (f"Kept {kept:,} of the start's {counted(len(start), 'term')}.", *sentences)


def _paired(
    old: Sequence[Weighted], new: Sequence[Weighted], keys: Sequence[Callable[[Node], Hashable]]
) -> list[tuple[Weighted | None, Weighted | None]]:
    """Each old term with the new one that matches it by the earliest key; then the new ones that are left."""
    matches: dict[int, Weighted] = {}
    left = list(new)
    for key in keys:
        waiting: dict[Hashable, list[Weighted]] = {}
        for entry in left:
            waiting.setdefault(key(entry[1]), []).append(entry)
        for i, (_, term) in enumerate(old):
            if i not in matches and (alike := waiting.get(key(term))):
                matches[i] = alike.pop(0)
                left.remove(matches[i])
    return [*((entry, matches.get(i)) for i, entry in enumerate(old)), *zip_longest((), left)]


def _constants(term: Node) -> list[float]:
    return [node.value for node in walk(term) if node.op == CONSTANT]
