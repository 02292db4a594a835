"""Whether the formula is better than the best simple baseline, in a word and in a sentence."""

from dataclasses import replace

import numpy as np

from genmodel.evolve.options import Objective
from genmodel.report.result import ADDITIVE, AS_TYPED, FORMULA, RIDGE, Judgement, Standing, Verdict
from genmodel.report.terminal import LABELS, writer
from genmodel.table.chronology import effective_rows
from genmodel.workflow.figures import MIN_GROUPS, Figures
from genmodel.workflow.splits import counts

MIN_ROWS, MIN_EVENTS = 50, 10
MIN_LEAD = 0.001  # in Gini, AUC or Spearman: with enough rows, even a smaller lead would be significant
# Errors must differ by this share of the larger loss to count, and by this much in R² or in the deviance explained.
MIN_LOSS_SHARE, MIN_EXPLAINED = 0.1, 1e-5
_LEVEL: Verdict = "no clear difference"
_NAMES = {RIDGE: "ridge regression", "lasso": "the lasso", ADDITIVE: "the additive model"}


def judgement(figures: Figures, against: str) -> Judgement:
    """`against` is the simple baseline that did best on the training rows."""
    lead = figures.lead(FORMULA, against, figures.measure)
    if lack := _lack(figures, lead[1]):
        return Judgement("too little data", figures.measure, *lead, f"Too little data: {lack}.", against)
    own, evidence = _standing(figures, against)
    size, theirs = (figures.contenders[name].size for name in (FORMULA, against))
    sentence = (
        f"{_relation(own.verdict).capitalize()} {_NAMES.get(against, f'the {against}')}, the best simple baseline "
        f"({evidence}), in {size:,} {'node' if size == 1 else 'nodes'} against {theirs:,}."
    )
    additive, evidence = _standing(figures, ADDITIVE)
    if against != ADDITIVE:
        sentence += f" {_relation(additive.verdict).capitalize()} {_NAMES[ADDITIVE]} ({evidence})."
    if _by_chance(figures):
        sentence += " The formula does not clearly rank better than chance."
    elif own.verdict == _LEVEL and (own.low > 0 or own.high < 0) and _is_slight(figures, against, own.measure):
        sentence += f" A difference under {MIN_LEAD} is too small to count."
    return Judgement(**vars(own), sentence=sentence, against=against, additive=additive)


def _standing(figures: Figures, against: str) -> tuple[Standing, str]:
    """By rank, unless only the error tells the two apart. Where rank and error disagree, neither side is better."""
    rank = _in_measure(figures, against, figures.measure)
    error = _in_measure(figures, against, figures.error) if figures.error else rank
    if error.verdict in (_LEVEL, rank.verdict):
        return rank, _gap(rank)
    if rank.verdict == _LEVEL:
        return error, _gap(error)
    both = f"{rank.verdict} in {_gap(rank)}, but {error.verdict} in {_gap(error)}"
    # A typed formula claims only to rank: its errors are those of a straight rescaling.
    return rank if AS_TYPED in figures.of else replace(rank, verdict=_LEVEL), both


def _in_measure(figures: Figures, against: str, key: str) -> Standing:
    difference, low, high = figures.lead(FORMULA, against, key)
    objective = figures.objective
    rising = objective.maximize if isinstance(objective, Objective) else key not in ("mse", "deviance")
    ahead, behind = (low > 0, high < 0) if rising else (high < 0, low > 0)
    # On noise a baseline can do clearly worse than chance or the mean, and beating that shows nothing.
    idle = _by_chance(figures) or (key == figures.error and not figures.unexplained(FORMULA) < 1)
    verdict = _LEVEL
    if (behind or (ahead and not idle)) and not _is_slight(figures, against, key):
        verdict = "worse" if behind else "better"
    return Standing(verdict, key, difference, low, high)


def _is_slight(figures: Figures, against: str, key: str) -> bool:
    if key == figures.error:
        less, more = sorted(figures.unexplained(name) for name in (FORMULA, against))
        return not more - less >= max(MIN_EXPLAINED, MIN_LOSS_SHARE * more)
    gap = figures.of[FORMULA][key][0] - figures.of[against][key][0]
    return key in ("gini", "auc", "spearman") and abs(gap) < MIN_LEAD


def _by_chance(figures: Figures) -> bool:
    chance = {"gini": 0, "auc": 0.5, "spearman": 0, "lift": 1, "top_mean": figures.mean}.get(figures.measure)
    return chance is not None and not figures.bounds(FORMULA, figures.measure)[0] > chance + 1e-9 * abs(chance)


def _relation(verdict: Verdict) -> str:
    return f"{verdict} {'from' if verdict == _LEVEL else 'than'}"


def _gap(standing: Standing) -> str:
    ends = standing.low, standing.high
    difference, low, high = map(writer(ends, 3, "+"), (standing.difference, *ends))
    return f"{LABELS[standing.measure]} {difference}, 95% interval {low} to {high}"


def _lack(figures: Figures, low: float) -> str | None:
    split, formula = figures.split, figures.contenders[FORMULA]
    rows, times = split.judged, split.times
    each = "observations" if split.counted else "rows"
    total, rarer = counts(rows) if split.counted else (len(rows), rows.rarer_count)
    units, unit_count = (each, total) if rows.groups is None else ("groups", rows.unit_count)
    for count, least, kind in ((total, MIN_ROWS, each), (unit_count, MIN_GROUPS, units)):
        if count < least:
            return f"a verdict needs {least} {kind} to judge on, and has {count}"
    if rarer < MIN_EVENTS:
        kind = "with each outcome" if rows.binary else "whose target differs from the commonest value"
        return f"a verdict needs {MIN_EVENTS} {units} {kind}, and has {rarer}"
    if split.design == "training rows":
        return "no rows were judged that the search had not seen"
    if times is not None:
        shuffled = np.random.default_rng(0).permutation(len(rows))  # rows of one moment have no order
        order = shuffled[np.argsort(times[shuffled], kind="stable")]
        worth = effective_rows((rows.target - formula.predictions)[order], formula.scores[order])
        if worth < MIN_GROUPS:
            return (
                f"a verdict needs {MIN_GROUPS} independent rows, and the errors drift so slowly in time that the "
                f"{len(rows):,} judged rows are worth about {worth:.0f}"
            )
    return f"the {LABELS[figures.measure]} could not be measured on the judged rows" if np.isnan(low) else None
