"""Where decoding happens: in this process or on a cluster, with a model that is loaded once and only if needed."""

from __future__ import annotations

import json
import platform
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from dasbench.artifacts import Artifact
from dasbench.errors import DasbenchError
from dasbench.execution.hardware import Hardware
from dasbench.execution.validation import validate_outputs
from dasbench.models.coverage import check_coverage
from dasbench.models.locating import ModelCheckpoint
from dasbench.plugins.decoder import Decoder
from dasbench.plugins.failures import plugin_errors
from dasbench.plugins.identity import code_fingerprint, decisive_settings
from dasbench.progress import log
from dasbench.records import Document, Output
from dasbench.storage import fingerprint

if TYPE_CHECKING:
    from dasbench.endpoint.served_model import ServedModel
    from dasbench.models.generator import Generator

CORE_VERSION = 1
"""Raise it when `models/`, `search/`, `text/` or a contract changes any decoder's outputs."""


@dataclass(frozen=True)
class ModelSpec:
    """Which model to load, where, and how to prompt it."""

    checkpoint: ModelCheckpoint
    device: str
    """Where documents are decoded."""
    own_device: str
    """Where this process keeps the model. It differs from `device` when a cluster's workers have other hardware."""
    dtype: str
    backend: str
    """As it was asked for. What `auto` means is known once the model is loaded."""
    instruction: str
    trained_prompt: str | None
    max_batch_tokens: int | None
    reuses_documents: bool


@dataclass(frozen=True)
class TimedOutput:
    """An output, and its share of the decoding time."""

    output: Output
    seconds: float
    borrowed: float = 0.0
    """The part of `seconds` that an earlier pass spent, on encoder states that this one reused."""


class ModelCache:
    """The models that this process has loaded. Their encoder states are kept under `scratch`."""

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.loaded: dict[tuple[str, ...], Generator] = {}
        self.load_seconds = 0.0

    def generator(self, model: ModelSpec) -> Generator:
        key = model.checkpoint.fingerprint, model.own_device, model.dtype, model.backend
        if key not in self.loaded:
            log.info(f"Loading {model.checkpoint.name} ({model.dtype}, {model.own_device}).")
            started = time.perf_counter()
            from dasbench.models.loading import load_generator

            self.loaded[key] = load_generator(model.checkpoint, model.own_device, model.dtype, model.backend)
            self.load_seconds += time.perf_counter() - started
        shared = self.loaded[key]
        if model.reuses_documents and shared.backend.encodings is None:
            from dasbench.models.encodings import Encodings

            shared.backend.encodings = Encodings(self.scratch)
        return replace(
            shared,
            checkpoint=model.checkpoint,
            instruction=model.instruction,
            trained_prompt=model.trained_prompt,
            max_batch_tokens=model.max_batch_tokens,
        )


class Workers(Protocol):
    """Other processes that decode in an engine's place."""

    def start(self, engine: Engine, decoder: Decoder) -> Callable[[], Hardware]:
        """Have each load the decoder and the model. The returned function waits for them."""

    def decode(
        self, engine: Engine, decoder: Decoder, documents: Sequence[Document], artifact: Artifact | None
    ) -> Iterator[TimedOutput]: ...


@dataclass
class Engine:
    """Checks and runs decoders with one model and seed, and makes the keys of their stored outputs."""

    model: ModelSpec | None
    seed: int
    models: ModelCache
    cluster: Workers | None = None
    endpoint: ServedModel | None = None
    fresh: bool = False
    visited: set[Path] = field(default_factory=set)
    """The folders and cache entries that this command has been to."""

    def renews(self, path: Path, stale: bool = False) -> bool:
        """Whether to give up what is stored at `path`: if it is `stale`, or under `--fresh`, and once a command."""
        first = path not in self.visited
        self.visited.add(path)
        return first and (stale or self.fresh)

    @cached_property
    def generator(self) -> Generator:
        if self.model is None:
            raise DasbenchError("A decoder with `uses_model = False` asked for the generator. Set it to True.")
        return self.models.generator(self.model)

    def model_key(self) -> object:
        model = self.model
        if model is None:
            return None
        key = [model.checkpoint.fingerprint, model.dtype, model.trained_prompt or model.instruction]
        key += [] if model.backend == "auto" else [model.backend]
        # In half precision a GPU rounds otherwise than a CPU, by enough to change many outputs.
        return key if model.device == "cpu" or model.dtype == "float32" else [*key, "cuda"]

    def model_facts(self) -> dict[str, Any]:
        """What a run records of the model. The back end is known once the model is loaded."""
        assert self.model is not None
        loaded = {"backend": self.generator.backend.name} if "generator" in vars(self) else {}
        return {**asdict(self.model.checkpoint), "dtype": self.model.dtype, **loaded}

    def model_choices(self) -> dict[str, Any]:
        """What the model decides for every decoder. Asking loads it."""
        return {"token_format": asdict(self.generator.format)}

    def key(self, decoder: Decoder, artifact: Artifact | None) -> str:
        """Stands for all that decides a document's output. Batch size, threads and workers are no part of it."""
        with plugin_errors(decoder):
            return fingerprint(
                CORE_VERSION,
                self.model_key() if decoder.uses_model else None,
                code_fingerprint(type(decoder)),
                decisive_settings(decoder),
                decoder.depends_on(),
                self.seed if decoder.uses_seed else None,
                artifact and artifact.fingerprint,
            )

    def check(self, decoder: Decoder) -> tuple[dict[str, Any], Hardware]:
        """Fail now on what would fail later. Gives the settings that the model decides, and the hardware."""
        on_workers = self.cluster.start(self, decoder) if self.cluster else None
        resolved = self.model_choices() if decoder.uses_model else {}
        with plugin_errors(decoder):
            resolved = {**decoder.check(EngineContext(self, decoder.given())), **resolved}
            resolved = json.loads(json.dumps(resolved))
        return resolved, on_workers() if on_workers else self.own_hardware(decoder)

    def check_documents(self, decoder: Decoder, documents: Sequence[Document]) -> list[str]:
        """Refuse documents that the model mostly cannot read. Gives a note if it misses some of their letters."""
        if not decoder.uses_model:
            return []
        generator = self.generator
        note = check_coverage(generator.tokenizer, generator.checkpoint.name, [one.source for one in documents])
        return [note] if note else []

    def own_hardware(self, decoder: Decoder) -> Hardware:
        model = self.model
        if model is None or not decoder.uses_model:
            return Hardware(name=platform.machine(), device="cpu", threads=1, max_batch_tokens=None)
        from dasbench.models import devices

        return Hardware(
            name=devices.hardware_name(model.own_device),
            device=model.own_device,
            threads=devices.threads(),
            max_batch_tokens=model.max_batch_tokens,
        )

    def decode(
        self, decoder: Decoder, documents: Sequence[Document], artifact: Artifact | None
    ) -> Iterator[TimedOutput]:
        """Exactly one valid output a document, each as it finishes."""
        if self.cluster:
            yield from self.cluster.decode(self, decoder, documents, artifact)
            return
        encodings = self.generator.backend.encodings if decoder.uses_model and self.model else None

        def borrowed() -> float:
            return encodings.borrowed_seconds if encodings else 0.0

        started, before = time.perf_counter(), borrowed()
        with plugin_errors(decoder):
            for output in validate_outputs(decoder.decode(documents, EngineContext(self, artifact)), documents):
                reused = borrowed() - before
                yield TimedOutput(output, time.perf_counter() - started + reused, reused)
                started, before = time.perf_counter(), borrowed()


@dataclass(frozen=True)
class EngineContext:
    """The `Context` that a decoder gets."""

    engine: Engine
    artifact: Artifact | None

    @property
    def generator(self) -> Generator:
        return self.engine.generator

    @property
    def endpoint(self) -> ServedModel | None:
        return self.engine.endpoint

    @property
    def seed(self) -> int:
        return self.engine.seed
