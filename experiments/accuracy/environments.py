"""A peer that has no build for Python 3.15 runs in a Python 3.14 environment of its own, made on first use."""

import os
import pickle
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

PYTHON = "python3.14"


def folder(requirements: Sequence[str]) -> Path:
    """Named after the first requirement, so that a higher bound makes a new environment."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "genmodel" / requirements[0].replace(">=", "-")


def interpreter(requirements: Sequence[str]) -> Path:
    home = folder(requirements)
    if not home.exists():
        if not shutil.which(PYTHON):
            raise RuntimeError(f"{requirements[0]} needs {PYTHON} on the PATH")
        home.parent.mkdir(parents=True, exist_ok=True)
        # Built aside and then renamed, so that neither an interruption nor a second worker leaves half of one.
        with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
            new = Path(scratch, "environment")
            _run([PYTHON, "-m", "venv", new])
            _run([new / "bin" / "python", "-m", "pip", "install", "--quiet", *requirements])
            try:
                new.rename(home)
            except OSError:
                if not home.exists():
                    raise
    return home / "bin" / "python"


def call(requirements: Sequence[str], program: str, action: str, *arguments: Any) -> Any:
    """Call a function of a program, given as text, in a new process."""
    return pickle.loads(_run([interpreter(requirements), "-I", "-c", program], pickle.dumps((action, arguments))))


def _run(command: list[Any], given: bytes = b"") -> bytes:
    done = subprocess.run(command, input=given, capture_output=True)
    if done.returncode:
        raise RuntimeError(
            f"{command[0]} exited with {done.returncode}: {done.stderr.decode(errors='replace')[-1000:]}"
        )
    return done.stdout
