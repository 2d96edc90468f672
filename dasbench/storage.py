"""Where the cache lives, how its keys are made, and how a file is replaced without risk."""

import hashlib
import json
import os
import uuid
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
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
