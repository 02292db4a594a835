"""Whether one column gives the answer away. A strong predictor errs now and then; a leak all but never does."""

import math

import numpy as np
import pandas as pd

from genmodel.errors import counted, quoted

MIN_ROWS = 40  # on fewer, an honest column can split the outcomes by luck
MIN_CLASS = 8
SLIPS = 0.02  # the errors that a leak may make, as a share of the rarer outcome's rows
MIN_FLAGGED = 50  # rows, from which a flag that only one outcome has is a leak and not just a suspect
_SAMPLE = 300  # rows of each outcome, on which nearly every column is cleared
_FEW = 30  # distinct numbers, up to which they may be codes


class Leaks:
    def __init__(self, frame: pd.DataFrame, target: np.ndarray, binary: bool) -> None:
        self.frame, self.target, self.binary = frame, target, binary
        self.rows = np.flatnonzero(~np.isnan(target))
        # An amount has two outcomes as well where it is often zero: no claim, no gift.
        self.event = target != 0
        sides = [self.rows[self.event[self.rows] == side] for side in (False, True)]
        self.two_sided = min(map(len, sides)) >= MIN_CLASS
        # An honest column may well rule out the rare outcome, as a fixed contract rules out leaving.
        rarer = len(sides[True]) <= len(sides[False])
        self.sides = (True,) if rarer else (True, False) if binary else ()
        generator = np.random.default_rng(0)
        self.sample = np.concatenate([generator.choice(side, min(len(side), _SAMPLE), replace=False) for side in sides])

    def through(self, cells: np.ndarray | pd.Categorical) -> str | None:
        """How the column leaks, if it does: suspected on a sample, then held to the strict test on all rows."""
        if len(self.rows) < MIN_ROWS or not self._judge(cells, self.sample, strict=False):
            return None
        return self._judge(cells, self.rows, strict=True)

    def one_sided(self, cells: np.ndarray | pd.Categorical) -> tuple[str, bool] | None:
        """How the column marks most rows of one outcome and no others, and whether that is sure to be a leak."""
        if len(self.rows) < MIN_ROWS or not self.two_sided:
            return None
        values = np.where(cells.codes < 0, np.nan, cells.codes) if isinstance(cells, pd.Categorical) else cells
        levels = cells.categories if isinstance(cells, pd.Categorical) else None
        for side in self.sides:
            own, others = (self.sample[self.event[self.sample] == each] for each in (side, not side))
            usual = _commonest(values[others])
            marks = [(usual, False)] if levels is None else [(_commonest(values[own]), True), (usual, False)]
            for value, equal in marks:
                hits = [_marked(values[rows], value, equal).mean() for rows in (own, others)]
                if hits[0] < 0.35 or hits[1] > 0.1:
                    continue
                sure = self._weigh(marked := _marked(values[self.rows], value, equal), side)
                if sure is None or (not self.binary and self._is_product()):
                    continue
                label = "blank" if np.isnan(value) else f"{value:g}" if levels is None else quoted(levels[int(value)])
                outcome = ("events" if side else "non-events") if self.binary else "rows with a target other than zero"
                inside = self.event[self.rows] == side
                slips = int((marked & ~inside).sum())
                return (
                    f"it is {'' if equal else 'other than '}{label} for {(marked & inside).sum():,} of the "
                    f"{inside.sum():,} {outcome} and for {counted(slips, 'other row') if slips else 'no other row'}",
                    sure,
                )
        return None

    def _weigh(self, marked: np.ndarray, side: bool) -> bool | None:
        """True if the marked rows prove a leak, False if they suggest one, and None if they do neither."""
        inside = self.event[self.rows] == side
        size, hits, slips = int(inside.sum()), int((marked & inside).sum()), int((marked & ~inside).sum())
        if 2 * hits < size or slips > SLIPS * min(hits, len(inside) - size):
            return None
        log_chance = _log_ways(size, hits) + _log_ways(len(inside) - size, slips) - _log_ways(len(inside), hits + slips)
        if log_chance > math.log(1e-4):
            return None
        return not slips and hits >= MIN_FLAGGED and log_chance < math.log(1e-8)

    def _judge(self, cells: np.ndarray | pd.Categorical, rows: np.ndarray, strict: bool) -> str | None:
        category = isinstance(cells, pd.Categorical)
        values = cells.codes[rows] if isinstance(cells, pd.Categorical) else cells[rows]
        blank = values < 0 if category else np.isnan(values)
        target, event = self.target[rows], self.event[rows]
        slips = SLIPS if strict else 5 * SLIPS
        if not self.binary:
            if category and _are_bands(values[~blank], target[~blank], strict):
                return "its levels are bands of the target"
            if not category and _is_copy(values, target, slips):
                return "it is a copy of the target"
        if not self.two_sided:
            return None
        rarer = event if 2 * self.event[self.rows if strict else rows].sum() <= len(rows) else ~event
        allowed = slips * rarer.sum()
        outcome = "the outcome" if self.binary else "whether the target is zero"
        if _errors(blank.view(np.int8), event) <= allowed or _fills_one_side(~blank, event, strict):
            return f"whether it is blank tells {outcome}"
        if not category and _errors((blank | (values == 0)).view(np.int8), event) <= allowed:
            is_law = strict and not self.binary and self._is_product()
            return None if is_law else f"whether it is zero tells {outcome}"
        if category:
            errors: float = _errors(values.astype(np.intp) + 1, event, lone=strict)
        else:
            errors = _number_errors(values, blank, event, strict) if self.binary else np.inf
        return f"its value tells {outcome}" if errors <= allowed else None

    def _is_product(self) -> bool:
        """Whether the target is an exact product of powers of columns, and so zero with any of its factors."""
        rows = self.sample[self.event[self.sample]]
        with np.errstate(divide="ignore"):
            logs = np.log(np.abs(self.frame.iloc[rows].select_dtypes("floating").to_numpy(float)))
        design = np.column_stack([np.ones(len(rows)), logs[:, np.isfinite(logs).all(axis=0)]])
        wanted = np.log(np.abs(self.target[rows]))
        residuals = wanted - design @ np.linalg.lstsq(design, wanted)[0]
        return len(rows) > 2 * design.shape[1] and bool(residuals.std() < 1e-4 * wanted.std())


def _commonest(values: np.ndarray) -> float:
    """Of the filled cells; NaN if there are none."""
    seen, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return float(seen[counts.argmax()]) if len(seen) else np.nan


def _marked(values: np.ndarray, value: float, equal: bool) -> np.ndarray:
    return values == value if equal else (values != value) & ~np.isnan(values)


def _log_ways(count: int, chosen: int) -> float:
    return math.lgamma(count + 1) - math.lgamma(chosen + 1) - math.lgamma(count - chosen + 1)


def _errors(codes: np.ndarray, event: np.ndarray, lone: bool = False) -> int:
    """The rows that go against their level's majority. If `lone`, a level of one row proves nothing, and counts too."""
    rows, events = np.bincount(codes), np.bincount(codes, event)
    return int(np.minimum(events, rows - events).sum() + lone * (rows == 1).sum())


def _fills_one_side(filled: np.ndarray, event: np.ndarray, strict: bool) -> bool:
    """Filled for most rows of one outcome and for none of the other, as the date of a cancellation is."""
    counts, sizes = np.bincount(event[filled], minlength=2), np.bincount(event, minlength=2)
    side = int(counts.argmax())
    share = counts[side] / sizes[side]
    return bool(counts[1 - side] == 0 and share >= (0.5 if strict else 0.35) and share * sizes.min() >= 20)


def _number_errors(values: np.ndarray, blank: np.ndarray, event: np.ndarray, strict: bool) -> float:
    """The errors of the best threshold, or of the best reading as codes; blanks go with their own majority."""
    seen, codes = np.unique(values[~blank], return_inverse=True)
    known = event[~blank]
    among_blanks = min(event[blank].sum(), (~event[blank]).sum())
    if len(seen) <= min(_FEW, len(values) / 10):
        return among_blanks + _errors(codes, known, lone=strict)
    balance = np.cumsum(np.bincount(codes, np.where(known, 1, -1)))
    return among_blanks + min((~known).sum() + balance.min(), known.sum() - balance.max())


def _is_copy(values: np.ndarray, target: np.ndarray, slips: float) -> bool:
    """The same numbers, or the same but for rounding: cents dropped, or single precision."""
    telling = (target != 0) & ~np.isnan(values)
    if 2 * telling.sum() <= (target != 0).sum():
        return False
    values, target = values[telling], target[telling]
    near = np.abs(values - target) <= 1e-3 * np.abs(target - target.mean()).mean()
    if near.mean() < 1 - slips:
        return False
    same = values.astype(np.float32) == target.astype(np.float32)
    for digits in range(1, 7):
        same |= (values == target.round(digits)) | (target == values.round(digits))
    return bool((near & same).mean() >= 1 - slips)


def _are_bands(codes: np.ndarray, target: np.ndarray, strict: bool) -> bool:
    """Levels whose ranges of the target never overlap, yet touch: groups with room between them are an effect."""
    if not len(codes):
        return False
    low, high = np.full((2, int(codes.max()) + 1), [[np.inf], [-np.inf]])
    np.minimum.at(low, codes, target)
    np.maximum.at(high, codes, target)
    order = np.argsort(low)[: np.isfinite(low).sum()]
    gaps, widths = low[order][1:] - high[order][:-1], (high - low)[order]
    if not strict:
        return bool((gaps > 0).all())
    return 3 <= len(order) <= len(codes) / 10 and bool((gaps > 0).all()) and gaps.sum() < 0.2 * widths.sum()
