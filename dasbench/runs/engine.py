"""Where decoding happens: the model of a run, loaded once and only when it is needed."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from dasbench.artifacts import Artifact
from dasbench.errors import DasbenchError
from dasbench.models.locating import Checkpoint
from dasbench.plugins.decoder import Decoder
from dasbench.plugins.registry import code_fingerprint
from dasbench.progress import log
from dasbench.records import Document, Output
from dasbench.storage import cache_dir, fingerprint

if TYPE_CHECKING:
    from dasbench.models.generator import Generator

CORE_VERSION = 1
"""Raise it with any change to the models, the search or the discriminators that alters outputs."""


@dataclass(frozen=True)
class ModelChoice:
    checkpoint: Checkpoint
    device: str
    dtype: str
    instruction: str
    trained_prompt: str | None
    max_batch_tokens: int | None


@dataclass(frozen=True)
class Timed:
    """An output, and its share of the decoding time."""

    output: Output
    seconds: float


class Models:
    """The models that this process has loaded, for all the engines of a command."""

    def __init__(self, reuses_documents: bool) -> None:
        self.reuses_documents = reuses_documents
        self.loaded: dict[tuple[str, str, str], Generator] = {}
        self.load_seconds = 0.0

    def generator(self, model: ModelChoice) -> Generator:
        key = model.checkpoint.fingerprint, model.device, model.dtype
        if key not in self.loaded:
            log.info(f"Loading {model.checkpoint.name} ({model.dtype}, {model.device}).")
            started = time.perf_counter()
            from dasbench.models.encodings import Encodings
            from dasbench.models.loading import load_generator

            self.loaded[key] = load_generator(model.checkpoint, model.device, model.dtype)
            if self.reuses_documents:
                self.loaded[key].encodings = Encodings(cache_dir())
            self.load_seconds += time.perf_counter() - started
        return replace(
            self.loaded[key],
            instruction=model.instruction,
            trained_prompt=model.trained_prompt,
            max_batch_tokens=model.max_batch_tokens,
        )


class Engine:
    """Decodes in this process."""

    def __init__(self, model: ModelChoice | None, seed: int, models: Models) -> None:
        self.model, self.seed, self.models = model, seed, models

    @property
    def load_seconds(self) -> float:
        return self.models.load_seconds

    @cached_property
    def generator(self) -> Generator:
        if self.model is None:
            raise DasbenchError("A decoder with `uses_model = False` asked for the generator. Set it to True.")
        return self.models.generator(self.model)

    def model_key(self) -> object:
        model = self.model
        if model is None:
            return None
        return [CORE_VERSION, model.checkpoint.fingerprint, model.dtype, model.trained_prompt or model.instruction]

    def key(self, decoder: Decoder, artifact: Artifact | None) -> str:
        """Stands for all that decides a document's output. Batch size, threads and workers are no part of it."""
        return fingerprint(
            self.model_key() if decoder.uses_model else None,
            type(decoder).__qualname__,
            code_fingerprint(type(decoder)),
            decoder.settings(),
            decoder.depends_on(),
            self.seed if decoder.uses_seed else None,
            artifact and artifact.fingerprint,
        )

    def decode(self, decoder: Decoder, documents: Sequence[Document], artifact: Artifact | None) -> Iterator[Timed]:
        generator = self.generator if decoder.uses_model else None

        def clock() -> float:
            return time.perf_counter() + (generator.borrowed_seconds if generator else 0)

        last = clock()
        for output in decoder.decode(documents, EngineContext(self, artifact)):
            yield Timed(output, clock() - last)
            last = clock()


@dataclass(frozen=True)
class EngineContext:
    engine: Engine
    artifact: Artifact | None

    @property
    def generator(self) -> Generator:
        return self.engine.generator

    @property
    def seed(self) -> int:
        return self.engine.seed
