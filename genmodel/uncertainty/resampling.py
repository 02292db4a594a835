"""Stability: how often a search on other rows finds each line of a formula."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from genmodel.errors import GenmodelError
from genmodel.evolve import Evolution, Options, search
from genmodel.formula import Formula
from genmodel.formula.lines import lines_of, style_of
from genmodel.table import evidence
from genmodel.table.rows import Rows
from genmodel.uncertainty.naming import line_name

_MOST_ROWS = 20_000  # of which each search gets half
_FREE_EFFORT = 0.1


def stability(formula: Formula, rows: Rows, options: Options | None = None, resamples: int = 10) -> pd.Series:
    """For each line, the share of searches on a random half of the rows that give its columns a line.

    Halves are used, since a bootstrap's repeated rows would make noise look like structure. Groups stay whole.
    """
    if resamples < 1:
        raise GenmodelError(f"stability needs at least one resample, not {resamples}")
    options, lines = options or Options(), lines_of(formula.tree)
    style = options.style if options.style != "auto" and options.start is None else style_of(formula.tree)
    effort = min(options.effort, _FREE_EFFORT if style == "free" else 1)
    seconds = options.max_time and options.max_time / resamples
    brief = replace(options, style=style, effort=effort, max_time=seconds, start=None, n_jobs=1, evolution=Evolution())
    whole, rows = len(rows), rows.sample(_MOST_ROWS, options.seed)
    weighting, found = evidence.evidence(rows), Counter[frozenset[str]]()
    for number in range(resamples if lines else 0):
        dealt, halves = evidence.split(rows, weighting, 2, options.seed + number // 2)
        half = dealt.take(np.flatnonzero(halves == number % 2))
        if len(half) and np.ptp(half.target):
            outcome = search(half, replace(brief, seed=options.seed + number + 1))
            if outcome.stopped == "interrupt":
                raise KeyboardInterrupt
            found.update(frozenset(line.columns) for line in lines_of(outcome.formula.tree))
    names = pd.Index([line_name(line.columns) for line in lines], name="line")
    shares = pd.Series([found[frozenset(line.columns)] / resamples for line in lines], names, float, "stability")
    part = "a random half of the rows" if len(rows) == whole else f"{len(rows) // 2:,} random rows"
    shares.attrs["method"] = f"The share of {resamples} searches, each on {part}, that find a line on the same columns."
    return shares
