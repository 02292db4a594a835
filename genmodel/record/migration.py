"""Models of earlier formats, as those of the present one."""

import hashlib
from collections.abc import Mapping
from typing import Any

from genmodel.formula import Formula
from genmodel.record.model import Roles
from genmodel.record.summaries import key

ROLES_OF_FORMAT_1 = Roles(target_as_is=True)  # it stored none, and its fits took every value of the target as real


def training_from_format_1(training: dict[str, Any], formulas: Mapping[str, Formula]) -> dict[str, Any]:
    """Format 1 named a formula's summaries by a hash of its text. `formulas` are by their text as the file has it.

    In all else, a file of format 1 is one of format 2 without the fields that may be absent.
    """
    keys = {
        hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]: key(each) for text, each in formulas.items()
    }
    return training | {
        part: {keys[old]: summary for old, summary in training[part].items() if old in keys}
        for part in ("scores", "accuracy")
        if part in training
    }
