"""Which spellings are one level: those that look alike, those of a flag, and those of a numeric code."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from decimal import Decimal

from genmodel.formula.cells import level_key

TRUE, FALSE = ("true", "yes", "y", "t", "1"), ("false", "no", "n", "f", "0")  # in pairs
FLAGS = frozendict({word: word in TRUE for word in (*TRUE, *FALSE)})
CODE_PATTERN = "^-?(0|[1-9][0-9]*)([.][0-9]*)?(e[-+]?[0-9]+)?$"  # a number, but for one with leading zeros
_CODE = re.compile(CODE_PATTERN)
_STARTS = frozenset("-0123456789")  # of a number: a quick test, as a column may have a million spellings
_WHOLE_AS_FLOAT = re.compile(r"-?(0|[1-9][0-9]*)(\.0*)?|-?[1-9](\.[0-9]+e\+?|e\+)[0-9]{1,2}")
_LOOKALIKES = str.maketrans("\xa0\u202f‘’“”–", "  ''\"\"-", "\u200b\ufeff")
_MOST_BESIDE_A_FLAG = 3  # levels such as "unknown"


def appearance(level: str) -> str:
    """What spellings share that no reader could tell apart, beyond those that `level_key` joins."""
    if not level.isascii():
        level = unicodedata.normalize("NFC", level).translate(_LOOKALIKES)
    return level_key(level.strip(" \t\r\n\0"))


def code_value(key: str) -> Decimal | None:
    """The number that a cell spells. `007` spells none."""
    return Decimal(key) if key[:1] in _STARTS and _CODE.match(key) and len(key.partition("e")[2]) < 5 else None


def is_flag(keys: Collection[str]) -> bool:
    """Whether these levels say yes and no. A letter or a digit needs its opposite or a whole word beside it."""
    if len(keys) > len(FLAGS) + _MOST_BESIDE_A_FLAG:
        return False
    keys = set(map(_whole, keys))
    flags = {key for key in keys if key in FLAGS}
    words = {key for key in flags if len(key) > 1}
    pairs = [set(pair) for pair in zip(TRUE, FALSE) if flags.issuperset(pair)]
    if len(flags) == len(keys):
        return bool(flags) and (bool(words) or len(flags) in (1, 2 * len(pairs)))
    answers = any(pair & {"true", "yes"} for pair in pairs) or flags == {"y", "n"}
    others = [key for key in keys if key not in words]
    return answers and len(keys) - len(flags) <= _MOST_BESIDE_A_FLAG and not any(map(_CODE.match, others))


def merged(keys: Iterable[str]) -> dict[str, str]:
    """For each of a training column's `appearance` keys, a key that it shares with its level's other spellings."""
    shared = {key: _whole(key) for key in keys if key}
    if is_flag(set(shared.values())):
        return {key: str(FLAGS.get(each, each)) for key, each in shared.items()}
    return shared


def _whole(key: str) -> str:
    if (
        key[:1] in _STARTS
        and not key.isdigit()
        and _WHOLE_AS_FLOAT.fullmatch(key)
        and (value := Decimal(key)) == int(value)
    ):
        return str(int(value))
    return key


def code_values(keys: Collection[str], complete: bool) -> dict[Decimal, str]:
    """The level that each number stands for, where just one does.

    A loader drops the leading zeros of a column that is all digits. So if these are all of the column's levels, 1234
    stands for `01234`, unless it is a level too.
    """
    spelled = defaultdict(list)
    for key in keys:
        if (value := code_value(key)) is not None:
            spelled[value].append(key)
    if complete and all(key.isascii() and key.isdigit() for key in keys):
        unpadded = set(spelled)
        for key in keys:
            if Decimal(key) not in unpadded:
                spelled[Decimal(key)].append(key)
    return {value: each[0] for value, each in spelled.items() if len(each) == 1}
