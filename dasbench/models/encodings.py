"""Encoder states kept on disk, so that a run encodes a document once for all its decoders and rounds.

For a model with no encoder, they are the prompt's keys and values.
"""

import shutil
import tempfile
from array import array
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import torch
from torch import Tensor

MOST_BYTES = 8 * 2**30


@dataclass(frozen=True)
class _Entry:
    offset: int
    shape: tuple[int, ...]
    dtype: torch.dtype
    seconds: float


class Encodings:
    """A nameless file, which vanishes with the process. When it is full, further states are not kept."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        self.room = min(MOST_BYTES, shutil.disk_usage(folder).free // 4)
        self.entries: dict[bytes, _Entry] = {}
        self.borrowed_seconds = 0.0
        """The time that the states which were found here first took; decoders are charged for it."""

    def get(self, tokens: Sequence[int]) -> Tensor | None:
        entry = self.entries.get(_key(tokens))
        if entry is None:
            return None
        states = torch.empty(entry.shape, dtype=entry.dtype, device="cpu")
        self.file.seek(entry.offset)
        self.file.readinto(states.view(torch.uint8).numpy().data)
        self.borrowed_seconds += entry.seconds
        return states

    def put(self, tokens: Sequence[int], states: Tensor, seconds: float) -> None:
        offset = self.file.seek(0, 2)
        if offset + states.nbytes <= self.room:
            with suppress(OSError):  # On a full disk, encoding again gives the same result.
                if self.file.write(states.contiguous().view(torch.uint8).numpy().data) == states.nbytes:
                    self.entries[_key(tokens)] = _Entry(offset, tuple(states.shape), states.dtype, seconds)


def _key(tokens: Sequence[int]) -> bytes:
    return sha256(array("i", tokens)).digest()
