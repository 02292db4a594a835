"""Quick signs that a table may follow a law, and that a fit has left nothing but noise."""

import numpy as np

from genmodel.evolve.laws.functions import FUNCTIONS
from genmodel.evolve.laws.library import Library
from genmodel.evolve.laws.measurements import Measurements, Precision
from genmodel.evolve.laws.waves import WaveFinder
from genmodel.evolve.space.data import Data
from genmodel.formula.tree import COLUMN

_ROWS = 1000
_FEWEST_ROWS = 5
_WIDEST_TABLE = 200
_WIDEST_LAW = 12
_SMOOTH = 0.04  # the share of the variance that a law may leave to a polynomial, or to the nearest row


def law_columns(data: Data) -> list[str]:
    """The columns that a law would be made of; none if the target is plainly too noisy for one."""
    names = [leaf.value for leaf in data.leaves if leaf.op == COLUMN and leaf.value != data.trend]
    names = [name for name in names if data.numbers[name].blanks + sum(data.numbers[name].coded) < 0.2 * data.count]
    if data.binary or not 0 < len(names) <= _WIDEST_TABLE:
        return []
    some = Measurements(data, names, _ROWS)
    if len(some.y) < _FEWEST_ROWS or len(np.unique(some.y)) < max(_FEWEST_ROWS, min(len(some.y) / 4, 15)):
        return []
    # Of two columns that differ only in their unit, the first will do.
    twins = np.triu(np.abs((unit := some.x / np.abs(some.x).max(axis=1, keepdims=True)) @ unit.T), 1)
    sizes = np.linalg.norm(unit, axis=1)
    kept = np.flatnonzero(~(twins > (1 - 1e-14) * np.outer(sizes, sizes)).any(axis=0))
    if len(kept) > _WIDEST_LAW:
        kept = kept[np.sort(np.argsort(-_strengths(some)[kept], kind="stable")[:_WIDEST_LAW])]
    if len(kept) < len(names):
        some = Measurements(data, [names[i] for i in kept], _ROWS)
    computed = Precision(some.y, 1).computed  # then a weaker sign will do
    share, residual, x = min(((*_unexplained(x, y), x) for x, y in _views(some)), key=lambda entry: entry[0])
    if share < (2 * _SMOOTH if computed else _SMOOTH):
        return some.names
    if computed and share < 0.6 and neighbour_correlation(x, np.tanh(residual / residual.std())) > 0.15:  # not noise
        return some.names
    if computed and len(some.y) < 100:
        return some.names
    if len(some.names) <= 3 and neighbour_correlation(_scaled(some.x), _scaled(some.y)) > 1 - 2 * _SMOOTH:
        return some.names
    wavy = np.count_nonzero(some.y) >= max(100, len(some.y) / 2) and len(some.names) <= (8 if computed else 3)
    return some.names if wavy and _oscillates(some, 1 - share) else []


def is_smooth(some: Measurements) -> bool:
    """Whether a polynomial fits the target as it stands."""
    return _unexplained(_scaled(some.x[:, :_ROWS]), _scaled(some.y[None, :_ROWS]))[0] < _SMOOTH


def _scaled(values: np.ndarray) -> np.ndarray:
    values = values / (np.abs(values).max(axis=-1, keepdims=True) + 1e-300)
    return (values - values.mean(axis=-1, keepdims=True)) / (values.std(axis=-1, keepdims=True) + 1e-300)


def _views(some: Measurements) -> list[tuple[np.ndarray, np.ndarray]]:
    """The table as it is, and with logarithms of what is positive, the target's softened near zero."""
    logs = np.where((some.x > 0).all(axis=1, keepdims=True), np.log(np.abs(some.x) + 1e-300), some.x)
    knee = np.median(np.abs(some.y[some.y != 0]))
    targets = [some.y, np.arcsinh(some.y / knee), np.arcsinh(100 * some.y / knee)]
    views = [(_scaled(x), _scaled(np.array(targets))) for x in (some.x, logs)]
    if (some.x < 0).any() and (kept := (some.x != 0).all(axis=0) & (some.y != 0)).mean() > 0.9:
        views.append((_scaled(np.log(np.abs(some.x[:, kept]))), _scaled(np.log(np.abs(some.y[None, kept])))))
    return views


def _unexplained(x: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """The least share of a target's variance that a polynomial leaves, cross-validated, and that residual."""
    count, least = x.shape[1], (1.0, targets[0])
    rows, newest = [np.ones(count)], [(0, np.ones(count))]
    for _ in range(5):
        newest = [(i, row * x[i]) for first, row in newest for i in range(first, len(x))]
        rows += [row for _, row in newest]
        if len(rows) > min(0.7 * count, 130):
            break
        basis = np.array(rows)
        gram = basis @ basis.T  # the powers of a rare flag are huge, and all alike
        beta = np.linalg.solve(gram + np.diag(1e-9 * count + 1e-13 * gram.diagonal()), basis @ targets.T)
        for residual in targets - beta.T @ basis:
            share = float(np.mean(residual**2)) / (1 - len(rows) / count) ** 2
            least = (share, residual) if share < least[0] else least
    return least


def _strengths(some: Measurements) -> np.ndarray:
    """How much each column matters to a linear fit of the target, in any view."""
    strength = np.zeros(len(some.x))
    for x, targets in _views(some):
        beta = np.linalg.solve(x @ x.T + 1e-3 * x.shape[1] * np.eye(len(x)), x @ targets.T)
        strength = np.maximum(strength, (np.abs(beta) / ((targets - beta.T @ x).std(axis=1) + 1e-9)).max(axis=1))
    return strength


def _oscillates(some: Measurements, smooth: float) -> bool:
    """Whether one wave explains a good share of the target, and more than the `smooth` share of a polynomial."""
    problem = some.problem(300)
    wave_finder = WaveFinder(Library(problem.columns, frozenset(FUNCTIONS) & {"sum"}))
    peaks = wave_finder.peaks(_scaled(np.arcsinh(problem.y / problem.typical)), 1)
    return bool(peaks) and peaks[0].share > max(0.15 + 30 / problem.count, smooth)


def neighbour_correlation(x: np.ndarray, values: np.ndarray) -> float:
    """The correlation between the values of a row and of its nearest neighbour: 0 for noise, near 1 if smooth."""
    x, values = _scaled(x[:, :4000]).astype(np.float32), _scaled(values[:4000])
    asked = np.arange(min(len(values), 500))
    distances = (x * x).sum(axis=0) - 2 * x[:, asked].T @ x
    distances[asked, asked] = np.inf
    return float(np.nan_to_num(np.corrcoef(values[asked], values[distances.argmin(axis=1)])[0, 1]))
