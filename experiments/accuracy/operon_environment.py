"""pyoperon has no build for Python 3.15, so it runs in an environment of its own."""

from pathlib import Path
from typing import Any

from experiments.accuracy import environments

REQUIREMENTS = ("pyoperon>=0.6.2", "scikit-learn>=1.10.0")
# As text, so that it is part of a run's fingerprint and reaches a worker on another machine.
PROGRAM = Path(__file__).with_name("operon_process.py").read_text("utf-8")


def folder() -> Path:
    return environments.folder(REQUIREMENTS)


def call(action: str, *arguments: Any) -> Any:
    """Call a function of operon_process.py, in a new process."""
    return environments.call(REQUIREMENTS, PROGRAM, action, *arguments)
