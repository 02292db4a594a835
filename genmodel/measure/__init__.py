"""Arrays in, figures out. Every measure is `f(target, scores, weights=None)`, and tied scores share their rank."""

from genmodel.measure.errors import deviance, log_loss, logistic, mae, mse, r2
from genmodel.measure.gains import Gains, Payoff, best_depth, deciles, gains, ks
from genmodel.measure.ranks import auc, gini, lift, midranks, spearman, top_mean

__all__ = [
    "Gains",
    "Payoff",
    "auc",
    "best_depth",
    "deciles",
    "deviance",
    "gains",
    "gini",
    "ks",
    "lift",
    "log_loss",
    "logistic",
    "mae",
    "midranks",
    "mse",
    "r2",
    "spearman",
    "top_mean",
]
