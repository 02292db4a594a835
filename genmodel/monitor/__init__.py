"""Next month: what a model remembers of its training rows, and whether a new file still looks like them."""

from genmodel.monitor.checking import Check, check
from genmodel.record.summaries import summarize, with_accuracy

__all__ = ["Check", "check", "summarize", "with_accuracy"]
