"""pyoperon has no build for Python 3.15, so it runs in a Python 3.14 environment of its own, made on first use."""

import os
import pickle
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

PYTHON = "python3.14"
REQUIREMENTS = ("pyoperon>=0.6.2", "scikit-learn>=1.10.0")
# As text, so that it is part of a run's fingerprint and reaches a worker on another machine.
PROGRAM = Path(__file__).with_name("operon_process.py").read_text("utf-8")


def folder() -> Path:
    """Named after the requirement, so that a higher bound makes a new environment."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "genmodel" / REQUIREMENTS[0].replace(">=", "-")


def interpreter() -> Path:
    home = folder()
    if not home.exists():
        if not shutil.which(PYTHON):
            raise RuntimeError(f"Operon needs {PYTHON} on the PATH")
        home.parent.mkdir(parents=True, exist_ok=True)
        # Built aside and then renamed, so that neither an interruption nor a second worker leaves half of one.
        with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
            new = Path(scratch, "environment")
            _run([PYTHON, "-m", "venv", new])
            _run([new / "bin" / "python", "-m", "pip", "install", "--quiet", *REQUIREMENTS])
            try:
                new.rename(home)
            except OSError:
                if not home.exists():
                    raise
    return home / "bin" / "python"


def call(action: str, *arguments: Any) -> Any:
    """Call a function of operon_process.py, in a new process."""
    return pickle.loads(_run([interpreter(), "-I", "-c", PROGRAM], pickle.dumps((action, arguments))))


def _run(command: list[Any], given: bytes = b"") -> bytes:
    done = subprocess.run(command, input=given, capture_output=True)
    if done.returncode:
        raise RuntimeError(
            f"{command[0]} exited with {done.returncode}: {done.stderr.decode(errors='replace')[-1000:]}"
        )
    return done.stdout
