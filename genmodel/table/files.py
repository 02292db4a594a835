"""Writing a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from genmodel.errors import GenmodelError


def require_writable(path: str | Path) -> None:
    """Refuse an output path now, before the work that would be lost."""
    path = Path(path)
    if path.is_dir():
        raise GenmodelError(f"cannot write {path}: it is a folder")
    if not path.parent.is_dir():
        raise GenmodelError(f"cannot write {path}: the folder {path.parent} does not exist")
    if not (_is_device(path) or os.access(path.parent, os.W_OK)):
        raise GenmodelError(f"cannot write {path}: the folder {path.parent} is read-only")


def _is_device(path: Path) -> bool:
    """A terminal or a pipe can be written to, but not replaced."""
    return path.exists() and not path.is_file()


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` only if the block succeeds."""
    require_writable(path)
    if _is_device(Path(path)):
        yield Path(path)
        return
    path = Path(path).resolve()
    scratch = path.with_name(f".{os.urandom(4).hex()}.{path.name}")
    try:
        if path.exists():
            scratch.touch()
            shutil.copymode(path, scratch)  # before the writing, so that a private file is never open to others
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
