"""Models of earlier formats, as those of the present one."""

import codecs
import hashlib
import re
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from genmodel.formula import Formula
from genmodel.record.model import ModelRecord, Roles
from genmodel.record.summaries import key
from genmodel.table.column import Column

_ESCAPE = r"\\x[0-9a-f]{2}|\\[tnr\\']"
_BYTES = re.compile(rf"""b'(?:[ -&(-\[\]-~]|{_ESCAPE})*'|b"(?:[ !#-\[\]-~]|{_ESCAPE})*\"""")  # as Python prints them


def from_format_1(model: ModelRecord, formulas: Mapping[str, Formula]) -> ModelRecord:
    """Format 1 named a formula's summaries by a hash of its text. `formulas` are by their text as the file has it.

    In all else, a file of format 1 is one of format 2 without the fields that may be absent.
    """
    hashes = {hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]: each for text, each in formulas.items()}
    return _upgraded(model, hashes)


def from_pickle_of_format_1(state: dict[str, Any]) -> ModelRecord:
    """A pickle's formulas have lost their text by now, but its summaries of scores are in the formulas' order."""
    model = ModelRecord(**{each.name: state[each.name] for each in fields(ModelRecord) if each.name in state})
    formulas = list(dict.fromkeys([model.formula, *(each.formula for each in (*model.front, model.baseline) if each)]))
    hashes = list(model.training.get("scores", {}))
    return _upgraded(model, dict(zip(hashes, formulas)) if len(hashes) == len(formulas) else {})


def _upgraded(model: ModelRecord, by_hash: Mapping[str, Formula]) -> ModelRecord:
    """Format 1 stored no roles, and its fits took every value of the target as real."""
    keys = {old: key(formula) for old, formula in by_hash.items()}
    training = model.training | {
        part: {keys[old]: summary for old, summary in model.training[part].items() if old in keys}
        for part in ("scores", "accuracy")
        if part in model.training
    }
    columns = {name: _with_aliases(column) for name, column in model.columns.items()}
    return replace(model, columns=columns, training=training, roles=Roles(target_as_is=True))


def _with_aliases(column: Column) -> Column:
    """Format 1 has text that Parquet stores as bytes in Python's notation, b'yes'. The reader now decodes such text.

    The levels stay as they are, since a CSV file may spell them so.
    """
    aliases = tuple((text, level) for level in column.levels if (text := decoded(level)) != level)
    return replace(column, aliases=aliases, spellings=tuple(text for text, _ in aliases if text)) if aliases else column


def decoded(level: str) -> str:
    """The text of a level such as b'yes'. Any other level, or one that is not UTF-8, is returned as it is."""
    if not _BYTES.fullmatch(level):
        return level
    held = codecs.decode(level[2:-1], "unicode_escape").encode("latin-1")
    text = held.decode(errors="replace")
    return text if text.encode() == held else level
