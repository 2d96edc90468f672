"""Files on disk: where the cache lives, how keys are made, and how writing stays safe."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dasbench.errors import DasbenchError
from dasbench.progress import log


def cache_dir() -> Path:
    import platformdirs

    return Path(os.environ.get("DASBENCH_CACHE") or platformdirs.user_cache_path("dasbench"))


def fingerprint(*parts: object) -> str:
    """Sixteen hex digits that stand for the given JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def file_fingerprint(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace `path` so that a kill or a full disk leaves either the old file or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def check_version(path: Path, found: int, known: int) -> None:
    if found > known:
        raise DasbenchError(
            f"{path} has format version {found}, and this release reads up to {known}. Upgrade dasbench."
        )


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock on `path`, waiting for any other process that has it. A killed process lets go."""
    import filelock

    lock = filelock.FileLock(path.parent / ".locks" / f"{path.name}.lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        log.info(f"Another run is working on {path}. Waiting for it.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
