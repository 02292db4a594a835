"""What the search tells its caller, on the way and at the end."""

from dataclasses import dataclass
from typing import Any, Literal

lazy from genmodel.formula import Formula

# What a score means: log-odds, the target's own units, or nothing but an order.
Scale = Literal["log-odds", "amount", "raw"]
Stop = Literal["budget", "converged", "time", "interrupt", "callback", "exact"]


@dataclass(frozen=True)
class Outcome:
    formula: Formula
    scale: Scale  # of the formula and of all on the front
    front: tuple[Formula, ...]  # by rising size, each fitting the training rows better; `formula` is among them
    logbook: Any  # a deap.tools.Logbook: gen, evals, seconds, size and loss of the best formula so far
    stopped: Stop
    style: str = "free"  # of `formula`: "additive", "plain" or "free"
    styles: str = ""  # sentences on why that style was taken, and on what the others that were tried would give
    changes: tuple[str, ...] = ()  # sentences on what became of the start's terms, and on those that were added


@dataclass(frozen=True)
class Generation:
    """What a callback sees after each generation."""

    number: int
    done: float  # the share of the budget that is spent
    population: list[Any]  # gp.PrimitiveTrees, each with its fitness
    logbook: Any
    best: Any  # call it for the best Formula so far
    stage: str  # such as "laws" or "sum"
