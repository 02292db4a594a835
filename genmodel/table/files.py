"""Output files: which may be replaced, and writing one whole or not at all."""

import os
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
lazy import tempfile

from genmodel.errors import GenmodelError
from genmodel.table.contents import DESCRIPTIONS, Kind, kinds_of

_MOST_LINKS = 40  # in one chain, as on Linux


def require_safe(out: str | Path, kind: Kind | None, inputs: Iterable[Any] = ()) -> None:
    """Refuse an output that cannot be written, that is one of `inputs`, or that holds something other than `kind`.

    `inputs` are the command's other files, read or written. "-" is standard input, and what is no path is ignored.
    A caller that knows its own files by other means gives no `kind`.
    """
    require_writable(out)
    path = Path(out).expanduser()
    for other in inputs:
        if isinstance(other, str | os.PathLike) and _is_same_file(path, other):
            role = "it is this command's standard input" if other == "-" else "this command already uses that file"
            raise GenmodelError(f"cannot write {out}: {role}. Name another file")
    if kind and path.exists() and not _is_stream(path) and (found := kinds_of(path)) and kind not in found:
        raise GenmodelError(
            f"cannot write {out}: it holds {DESCRIPTIONS[found[0]]}, which {DESCRIPTIONS[kind]} would replace. "
            "Name another file, or delete it first"
        )


def require_writable(path: str | Path) -> None:
    """Refuse an output path now, before the work that would be lost."""
    given, path = path, Path(path).expanduser()
    if path.is_dir():
        raise GenmodelError(f"cannot write {given}: it is a folder")
    if _is_stream(path):
        if not path.exists():
            raise GenmodelError(f"cannot write {given}: it is not open")
        return
    folder = path.resolve().parent if path.is_symlink() else path.parent
    if not folder.is_dir():
        raise GenmodelError(f"cannot write {given}: the folder {folder} does not exist")
    if not os.access(folder, os.W_OK):
        raise GenmodelError(f"cannot write {given}: the folder {folder} is read-only")
    if path.exists() and not os.access(path, os.W_OK):
        raise GenmodelError(f"cannot write {given}: it is read-only")


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path. If the block succeeds, it replaces the file at `path` or goes to the stream there."""
    require_writable(path)
    path = Path(path).expanduser()
    with _streaming(path) if _is_stream(path) else _renaming(path) as scratch:
        yield scratch


@contextmanager
def _renaming(path: Path) -> Iterator[Path]:
    real = path.resolve()
    scratch = real.with_name(f".{os.urandom(4).hex()}.{path.name[-50:]}")  # writers choose a format by the suffix
    try:
        if real.exists():
            scratch.touch()
            shutil.copymode(real, scratch)  # before the writing, so that a private file is never open to others
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(real)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def _streaming(path: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield (scratch := Path(folder, path.name))
        descriptor = _descriptor(path)
        if descriptor == 1:
            sys.stdout.flush()
        # A copy of the descriptor shares its position. Opening /dev/stdout again would not.
        stream = path.open("ab") if descriptor is None else os.fdopen(os.dup(descriptor), "wb")
        with stream, scratch.open("rb") as written:
            shutil.copyfileobj(written, stream)


def _is_stream(path: Path) -> bool:
    """A pipe, a device or an open descriptor can be written to, but must not be replaced."""
    return (path.exists() and not path.is_file()) or _descriptor(path) is not None


def _descriptor(path: Path) -> int | None:
    """The open descriptor that a path such as /dev/stdout or /dev/fd/3 stands for."""
    folders = {Path(folder).resolve() for folder in ("/dev/fd", "/proc/self/fd", "/proc/thread-self/fd")}
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and path.parent.resolve() in folders:
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def _is_same_file(out: Path, other: str | os.PathLike[str]) -> bool:
    if not out.exists():
        return other != "-" and out.resolve() == Path(other).expanduser().resolve()
    try:
        status = os.fstat(sys.stdin.fileno()) if other == "-" else Path(other).expanduser().stat()
    except OSError:  # there is no such file, or standard input is not one
        return False
    return stat.S_ISREG(status.st_mode) and os.path.samestat(status, out.stat())
