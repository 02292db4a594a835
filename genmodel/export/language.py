"""What a target language must say for itself: its blanks, choices and cells. The rest is in the primitives."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from genmodel.export.code import Code, fill_in, joined
from genmodel.export.reader import Reader
from genmodel.formula import printing

type Branches = Sequence[tuple[Code, Code]]


@dataclass(frozen=True, kw_only=True)
class Language:
    """Strings are templates, as in a primitive's spellings."""

    targets: tuple[str, ...]  # the keys to look for in a primitive's spellings, in order
    reader: Reader
    blank: str
    is_blank: str
    fill: str  # the value, and what stands in for its blank
    indicator: str  # a condition as 1 or 0
    both: tuple[str, str] = ("{0}", " AND ")  # what encloses the conditions, and what parts them
    either: tuple[str, str] = ("{0}", " OR ")
    negation: str = "NOT({0})"
    choose: Callable[[Branches, Code], Code]
    constant: Callable[[float], str] = printing.number
    # Blanks a result that is not finite. Without it the engine would stop, so overflows are foreseen instead.
    finite: str | None = None
    underflows: tuple[str, ...] = ()  # the primitives for which a result too small is an error


def chain(branch: str, otherwise: str, around: str = "{0}") -> Callable[[Branches, Code], Code]:
    """A choice that is written as one branch after another."""

    def choose(branches: Branches, default: Code) -> Code:
        head, tail = around.split("{0}")
        parts: list[str | tuple[Code, int]] = [head]
        for template, args in (*((branch, pair) for pair in branches), (otherwise, (default,))):
            parts += [part if isinstance(part, str) else (part[0], 0) for part in fill_in(template, *args).parts]
        return Code((*parts, tail))

    return choose


def combined(form: tuple[str, str], tests: Sequence[Code]) -> Code:
    """Conditions joined by a language's `both` or `either`."""
    if len(tests) == 1:
        return tests[0]
    whole = joined(form[1], tests)
    return whole if form[0] == "{0}" else fill_in(form[0], whole)


def spliced(text: str, quote: Callable[[str], str], character: Callable[[str], str]) -> list[str]:
    """A text's pieces, with control characters apart from the literals, where tools would mangle or obey them."""
    pieces = re.split(r"([\x00-\x1f\x7f])", text)
    return [character(piece) if i % 2 else quote(piece) for i, piece in enumerate(pieces) if piece] or [quote("")]


def letters_in(keys: Sequence[str]) -> str:
    """The only letters whose case must be folded to match these keys."""
    return "".join(sorted(set(re.findall("[a-z]", "".join(keys)))))
