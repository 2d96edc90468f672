"""What runs on a Dask worker. Importing it loads no torch, since the scheduler imports it too."""

import logging
import pickle
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from distributed import get_worker

from dasbench.artifacts import Artifact
from dasbench.cluster.uploads import received
from dasbench.errors import DasbenchError
from dasbench.execution.engine import CORE_VERSION, Engine, ModelCache, ModelSpec, TimedOutput
from dasbench.execution.hardware import Hardware
from dasbench.models.locating import ModelCheckpoint, locate
from dasbench.plugins.decoder import Decoder
from dasbench.plugins.failures import plugin_errors
from dasbench.plugins.identity import code_fingerprint
from dasbench.plugins.registry import load_plugin_file
from dasbench.progress import log
from dasbench.records import Document, Output

_one_at_a_time = threading.Lock()
_plugins_loaded: dict[str, str] = {}


@dataclass(frozen=True)
class Request:
    """All that a worker needs but the documents. Files go by the names that they were sent under."""

    topic: str
    number: int
    release: str
    model: ModelSpec | None
    model_folders: dict[str, str]
    """By fingerprint: the model, and an adapter's base, unless the worker finds them on the Hub or on its machine."""
    seed: int
    plugins: tuple[str, ...]
    decoder: bytes
    """Pickled, and opened only once `plugins` are loaded."""
    code: str
    depends_on: object
    artifact: Artifact | None
    """Without its files."""
    artifact_files: Mapping[str, str]


def release() -> str:
    return f"{version('dasbench')} (core {CORE_VERSION})"


def importable_code(decoder: Decoder) -> str:
    """The fingerprint of the part of a decoder that a worker imports; a class made in a script is sent whole."""
    bases = (base for base in type(decoder).__mro__ if base.__module__ != "__main__")
    return code_fingerprint(next(b for b in bases if getattr(sys.modules.get(b.__module__), b.__name__, None) is b))


def to_message(timed: TimedOutput) -> tuple[Any, ...]:
    return timed.seconds, timed.borrowed, *astuple(timed.output)


def from_message(message: Sequence[Any]) -> TimedOutput:
    seconds, borrowed, id, text, ended, tokens, source_cut = message
    return TimedOutput(Output(id, text, ended, tuple(tokens), source_cut), seconds, borrowed)


def choose_device(device: str, dtype: str) -> tuple[str, str]:
    from dasbench.models.devices import choose

    return choose(device, dtype)


def warm_up(request: Request) -> Hardware:
    """Load the decoder and the model."""
    with _working(request) as (engine, decoder):
        if decoder.uses_model:
            engine.generator  # noqa: B018
        return engine.own_hardware(decoder)


def decode_chunk(request: Request, documents: Sequence[Document]) -> list[TimedOutput]:
    """Each output is also sent to the client as it finishes, so that a long chunk loses nothing in a kill."""
    worker, outputs = get_worker(), []
    task = worker.state.tasks[worker.get_current_task()]
    with _working(request) as (engine, decoder):
        files = {name: received(worker, sent).read_bytes() for name, sent in request.artifact_files.items()}
        for timed in engine.decode(decoder, documents, request.artifact and replace(request.artifact, files=files)):
            if task.state == "cancelled":
                raise DasbenchError("The client gave up this chunk.")
            worker.log_event(request.topic, (request.number, to_message(timed)))
            outputs.append(timed)
    return outputs


@contextmanager
def _working(request: Request) -> Iterator[tuple[Engine, Decoder]]:
    """One task at a time uses the model, and its warnings go to the client."""
    worker, thread = get_worker(), threading.get_ident()

    def forward(record: logging.LogRecord) -> bool:
        if record.thread == thread and record.levelno >= logging.WARNING:
            worker.log_event(request.topic, (request.number, record.getMessage()))
        return record.thread != thread

    with _one_at_a_time:
        log.addFilter(forward)
        try:
            decoder = _decoder(request)
            yield _engine(request), decoder
        finally:
            log.removeFilter(forward)


def _decoder(request: Request) -> Decoder:
    if release() != request.release:
        raise DasbenchError(f"A worker has dasbench {release()}, and the client {request.release}. Install the same.")
    for sent in request.plugins:
        if _plugins_loaded.get(Path(sent).name) != sent:
            load_plugin_file(received(get_worker(), sent))
            _plugins_loaded[Path(sent).name] = sent
    try:
        decoder: Decoder = pickle.loads(request.decoder)
    except (ImportError, AttributeError) as error:
        raise DasbenchError(
            f"A worker cannot import the decoder ({error}). Install its package there, or use --plugin."
        ) from None
    name = type(decoder).__name__
    if importable_code(decoder) != request.code:
        raise DasbenchError(f"A worker has other code for the decoder {name}. Install the same there, and restart it.")
    with plugin_errors(decoder):
        if request.depends_on is not None and decoder.depends_on() != request.depends_on:
            raise DasbenchError(f"A file or model that the decoder {name} reads differs on a worker. Copy it there.")
    return decoder


def _engine(request: Request) -> Engine:
    worker, model = get_worker(), request.model
    if model is None:
        return Engine(None, request.seed, ModelCache(Path(worker.local_directory)))
    checkpoint = None
    for wanted in filter(None, (model.checkpoint.base, model.checkpoint)):
        sent = request.model_folders.get(wanted.fingerprint)
        checkpoint = _find(wanted, received(worker, sent) if sent else wanted.folder, checkpoint)
    assert checkpoint is not None
    device, dtype = choose_device(model.device, model.dtype)
    models = _models(model.checkpoint.fingerprint, device, dtype, worker.local_directory)
    return Engine(replace(model, checkpoint=checkpoint, own_device=device), request.seed, models)


@lru_cache(maxsize=1)
def _models(fingerprint: str, device: str, dtype: str, scratch: str) -> ModelCache:
    """A worker keeps the model that it used last."""
    return ModelCache(Path(scratch))


@cache
def _find(wanted: ModelCheckpoint, folder: Path, base: ModelCheckpoint | None) -> ModelCheckpoint:
    found = locate(wanted.name if wanted.revision else folder, wanted.revision, base)
    if found.fingerprint != wanted.fingerprint:
        raise DasbenchError(f"The model {wanted.name} changed while the run was starting. Run again.")
    return replace(found, name=wanted.name)
