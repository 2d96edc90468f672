"""Training data, cached decoding and cached checkpoints, for a decoder that trains."""

import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from dasbench.artifacts import MANIFEST, Artifact
from dasbench.data.corpus import Selection
from dasbench.data.identity import source_hash
from dasbench.errors import DasbenchError
from dasbench.execution.engine import CORE_VERSION, Engine, EngineContext, TimedOutput
from dasbench.execution.validation import validate_artifact
from dasbench.plugins.decoder import Decoder
from dasbench.plugins.failures import plugin_errors
from dasbench.plugins.identity import code_fingerprint
from dasbench.plugins.settings import Plugin
from dasbench.progress import log
from dasbench.records import Document, Example, Output
from dasbench.runs.journal import Journal
from dasbench.storage import cache_dir, fingerprint, locked


def prepare(engine: Engine, decoder: Decoder, training: Selection | None) -> tuple[Artifact | None, float]:
    """The decoder's artifact, and the seconds that it took, with cached work charged at its first cost."""
    given = decoder.given()
    if training is None or not decoder.trains:
        return given, 0.0
    bench = CachingWorkbench(engine, given, decoder, training)
    started = bench.clock()
    with plugin_errors(decoder):
        artifact = decoder.prepare(bench)
        return None if artifact is None else bench.stamped(artifact), bench.clock() - started


class CachingWorkbench(EngineContext):
    """The `Workbench` of a run. It keeps decoded documents and trained checkpoints in the cache."""

    def __init__(self, engine: Engine, given: Artifact | None, decoder: Decoder, training: Selection) -> None:
        super().__init__(engine, given)
        self.examples = training.examples
        self.decoder = type(decoder)
        self.scope = [CORE_VERSION, engine.model_key(), engine.seed, training.fingerprint, given and given.fingerprint]
        self.cached_seconds = 0.0
        self.charged: set[str] = set()

    def clock(self) -> float:
        return time.perf_counter() + self.cached_seconds - self.engine.models.load_seconds

    def stamped(self, artifact: Artifact) -> Artifact:
        sources = {source_hash(example.source) for example in self.examples}
        earlier = self.artifact.trained_on if self.artifact else ()
        return replace(validate_artifact(artifact), trained_on=artifact.trained_on.union(sources, earlier))

    def decode(
        self, decoder: Decoder, examples: Sequence[Example], artifact: Artifact | None, label: str
    ) -> list[Output]:
        def decode(documents: Sequence[Document]) -> Iterator[TimedOutput]:
            # Training encodes a document once, however many of its passes read it.
            for timed in self.engine.decode(decoder, documents, artifact):
                yield TimedOutput(timed.output, timed.seconds - timed.borrowed)

        key = fingerprint(self.engine.key(decoder, artifact), [(example.id, example.source) for example in examples])
        path = cache_dir() / "outputs" / f"{key}.jsonl"
        started = self.clock()
        with locked(path):
            if self.engine.renews(path):
                path.unlink(missing_ok=True)
            journal = Journal(path, examples, texts=False)
            if not journal.complete:
                log.info(f"{label}: {len(examples):,} documents.")
            journal.fill(decode, label)
        # A pass costs what its documents took, once: whether they came from the cache or from many workers.
        self.cached_seconds += started - self.clock() + (0 if key in self.charged else journal.seconds)
        self.charged.add(key)
        return journal.outputs()

    def cached(self, key: object, make: Callable[[Path], Artifact], owner: type[Plugin] | None = None) -> Artifact:
        folder = cache_dir() / "checkpoints" / fingerprint(self.scope, code_fingerprint(owner or self.decoder), key)
        progress = folder / "progress.safetensors"
        with locked(folder):
            if self.engine.renews(folder) and folder.exists():
                shutil.rmtree(folder)
            if (folder / MANIFEST).exists():
                try:
                    artifact = Artifact.load(folder)
                    self.cached_seconds += artifact.seconds
                    progress.unlink(missing_ok=True)
                    return artifact
                except DasbenchError:
                    log.warning(f"The cache entry {folder} is damaged; it is made again.")
            started = self.clock()
            artifact = self.stamped(make(progress))
            artifact = replace(artifact, seconds=self.clock() - started)
            artifact.save(folder)
            progress.unlink(missing_ok=True)
        return artifact
