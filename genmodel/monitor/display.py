"""A check as text, and as JSON."""

import json
import math
from dataclasses import asdict
from typing import Any

import pandas as pd

from genmodel.errors import counted, printable
from genmodel.monitor.checking import Check
from genmodel.table.aligned import table


def text(found: Check) -> str:
    drifts = [("the score", found.score), *found.columns.items()]
    cells = pd.DataFrame(
        [
            {
                "PSI": _cell(drift.psi, ".3f"),
                "blank": _cell(drift.blank),
                "blank at build": _cell(drift.blank_at_build),
                "new levels": _cell(drift.new_levels),
                "out of range": _cell(drift.out_of_range),
                "": {"stable": "", "watch": "watch", "drifted": "DRIFTED"}[drift.status],
            }
            for _, drift in drifts
        ],
        index=[name for name, _ in drifts],
    )
    groups = "" if found.groups is None else f" in {counted(found.groups, 'group')}"
    blocks = [
        [f"{found.name}: {found.rows:,} rows{groups}, against the model's training rows."],
        table(cells, index=True, left=("",)),
        [f"{name}: {finding}." for name, drift in drifts for finding in drift.findings],
    ]
    if now := found.accuracy:
        change = f"{now.gini - now.gini_at_build:+.3f} (95% interval {now.change_low:+.3f} to {now.change_high:+.3f})"
        unit = "" if now.exposure is None else f", for each unit of {now.exposure}"
        blocks.append(
            [
                f"On the {now.rows:,} rows with outcomes",
                f"  Gini {now.gini:.3f}, against {now.gini_at_build:.3f} at the build ({now.basis}): {change}",
                f"  Mean outcome {now.actual:,.4g}, against {now.predicted:,.4g} predicted{unit}",
            ]
        )
        if now.family is not None:
            then = (
                "" if now.deviance_at_build is None else f", against {now.deviance_at_build:,.4g} on the training rows"
            )
            blocks[-1].append(f"  Mean {now.family.capitalize()} deviance {now.deviance:,.4g}{then}")
    blocks.append([f"Verdict: {found.verdict}. {found.sentence}"])
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks if block)


def as_json(found: Check) -> str:
    """A figure that does not apply is null."""

    def plain(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        return {key: None if isinstance(value, float) and not math.isfinite(value) else value for key, value in pairs}

    return json.dumps(asdict(found, dict_factory=plain), indent=2)


def _cell(value: float, style: str = ".1%") -> str:
    if math.isnan(value):
        return "-"
    return "<0.1%" if style == ".1%" and 0 < value < 0.0005 else format(value, style)
