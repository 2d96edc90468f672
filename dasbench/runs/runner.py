"""`dasbench.run`: decode a task with each decoder into a folder of its own, and score it."""

import platform
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Unpack

from dasbench.data.corpus import Corpus, Selection
from dasbench.errors import DasbenchError
from dasbench.plugins.decoder import Decoder
from dasbench.plugins.registry import code_fingerprint
from dasbench.progress import log
from dasbench.records import Prediction
from dasbench.runs import naming
from dasbench.runs.engine import Engine, EngineContext, Models
from dasbench.runs.journal import Journal
from dasbench.runs.options import Options, Plan, make_plan, route
from dasbench.runs.record import OUTPUTS_FILE, DataRecord, Hardware, ModelRecord, RunRecord, Timing
from dasbench.runs.setting_up import Setup, open_task, set_up
from dasbench.runs.workbench import prepare
from dasbench.scoring.scorer import Scorer
from dasbench.scoring.scores import Scores, load_scores, save_scores
from dasbench.storage import fingerprint, locked

LIBRARIES = ("dasbench", "torch", "transformers", "tokenizers", "rouge-score", "sacrebleu", "numpy")


@dataclass(frozen=True)
class Run:
    """A finished run."""

    folder: Path
    record: RunRecord
    scores: Scores
    reused: int
    """The outputs that were found on disk."""

    def __fspath__(self) -> str:
        return str(self.folder)

    def to_json(self) -> dict[str, Any]:
        """What `dasbench run --json` prints."""
        record = self.record
        return {
            "decoder": record.decoder,
            "task": record.task,
            "run_dir": str(self.folder),
            "reused": self.reused,
            **self.scores.to_json(),
            "timing": record.timing.model_dump(),
            "notes": [*record.notes, *self.scores.notes],
            **record.model_dump(include={"label", "data", "model", "facts", "capped", "cut_sources", "caveat"}),
        }


def run(
    decoder: str | Sequence[str] | None = None, task: str | Path | None = None, **options: Unpack[Options]
) -> list[Run]:
    """Train what is lacking, decode and score: one `Run` a decoder. The same call resumes."""
    return run_plans([make_plan({"decoder": decoder, "task": task, **options})])[0]


def run_plans(plans: Sequence[Plan]) -> list[list[Run]]:
    """Each plan's runs. All plans are checked before any is run, and they share the loaded model."""
    models = Models(reuses_documents=True) if len(plans) > 1 else None
    checked = []
    for plan in plans:
        routed = route(plan)
        scorer = Scorer(plan.metrics, routed.metrics)
        corpus = open_task(plan, routed)
        evaluated = corpus.evaluation(plan.split, plan.limit, plan.sample_seed)
        setup = set_up(plan, routed, corpus, evaluated, models)
        jobs = [_Job(plan, corpus, evaluated, setup, name, one) for name, one in routed.decoders.items()]
        scorer.check()
        for job in jobs:
            job.check()
        checked.append((jobs, scorer))
    return [[job.run(scorer) for job in jobs] for jobs, scorer in checked]


class _Job:
    """One decoder's part of a run."""

    def __init__(
        self, plan: Plan, corpus: Corpus, evaluated: Selection, setup: Setup, name: str, decoder: Decoder
    ) -> None:
        self.decoder, self.engine, self.examples = decoder, setup.engine, evaluated.examples
        self.training = training = setup.training if decoder.trains else None
        model = self.engine.model if decoder.uses_model else None
        seed = plan.seed if decoder.trains or decoder.uses_seed else None
        key = self.engine.key(decoder, decoder.given())
        self.record = RunRecord(
            identity=fingerprint(key, seed, evaluated.fingerprint, training and training.fingerprint),
            label=naming.label_of(plan, name, decoder),
            decoder=name,
            decoder_code=code_fingerprint(type(decoder)),
            settings=decoder.settings(),
            seed=seed,
            task=corpus.name,
            caveat=corpus.task.caveat,
            sample_seed=plan.sample_seed,
            data=_data_record(evaluated),
            training=_data_record(training) if training else None,
            model=ModelRecord(dtype=model.dtype, **asdict(model.checkpoint)) if model else None,
            notes=(*evaluated.notes, *(training.notes if training else ())),
            hardware=_hardware(self.engine, decoder),
            versions={
                "python": platform.python_version(),
                **{library: version(library) for library in LIBRARIES},
            },
        )
        self.folder = naming.folder_of(plan, self.record)

    def check(self) -> None:
        """Try the folder and the settings. A finished run needs no model, and so no check."""
        with locked(self.folder):
            stored = naming.stored_record(self.folder)
        if not (stored and stored.finished and stored.identity == self.record.identity):
            resolved = self.decoder.check(EngineContext(self.engine, self.decoder.given()))
            if self.decoder.uses_model:
                resolved |= {"token_format": asdict(self.engine.generator.format)}
            self._update(resolved=resolved)

    def run(self, scorer: Scorer) -> Run:
        with locked(self.folder):
            stored = naming.claim(self.folder, self.record.identity)
            journal = Journal(self.folder / OUTPUTS_FILE, self.examples, texts=True)
            if stored and journal.complete:
                self.record, reused = stored, len(journal.done)
                log.info(f"{stored.label}: all {reused:,} outputs are in {self.folder}.")
            else:
                journal, reused = self._decode(stored, journal)
            outputs = journal.outputs()
            predictions = [
                Prediction(example.id, example.source, example.references, output.text)
                for example, output in zip(self.examples, outputs, strict=True)
            ]
            scores = self._score(scorer, predictions)
            timing = {"decode_seconds": journal.seconds}
            timing |= {"score_seconds": scores.score_seconds or self.record.timing.score_seconds}
            self._update(
                finished=True,
                capped=sum(output.ended == "max_tokens" for output in outputs),
                cut_sources=sum(output.source_cut for output in outputs),
                timing=self.record.timing.model_copy(update=timing),
            )
            if self.record != stored:
                self.record.save(self.folder)
        return Run(self.folder, self.record, scores, reused)

    def _decode(self, stored: RunRecord | None, journal: Journal) -> tuple[Journal, int]:
        artifact, seconds = prepare(self.engine, self.decoder, self.training)
        if artifact:
            self._update(
                artifact=artifact.fingerprint,
                facts=dict(artifact.facts),
                notes=(*self.record.notes, *artifact.notes),
            )
            for note in artifact.notes:
                log.warning(f"{self.record.label}: {note}")
        if stored and journal.done and stored.artifact != self.record.artifact:
            naming.set_aside(self.folder, f"{stored.identity}_{stored.artifact}", "other trained weights")
            journal = Journal(journal.path, self.examples, texts=True)
        self._update(timing=Timing(load_seconds=self.engine.load_seconds, prepare_seconds=seconds))
        self.record.save(self.folder)
        reused = len(journal.done)
        found = f" ({reused:,} more are on disk)" if reused else ""
        log.info(f"{self.record.label}: decoding {len(self.examples) - reused:,} documents{found}.")
        journal.fill(lambda documents: self.engine.decode(self.decoder, documents, artifact), self.record.label)
        return journal, reused

    def _score(self, scorer: Scorer, predictions: list[Prediction]) -> Scores:
        try:
            if scorer.is_current(stored := load_scores(self.folder), predictions):
                return stored
        except DasbenchError:
            pass  # Scores that are missing or damaged are made again from the outputs.
        scores = scorer.score(predictions)
        save_scores(scores, self.folder)
        return scores

    def _update(self, **fields: Any) -> None:
        self.record = self.record.model_copy(update=fields)


def _data_record(selection: Selection) -> DataRecord:
    return DataRecord(
        origin=selection.origin,
        split=selection.split,
        n=len(selection.examples),
        total=selection.total,
        fingerprint=selection.fingerprint,
    )


def _hardware(engine: Engine, decoder: Decoder) -> Hardware:
    model = engine.model
    if model is None or not decoder.uses_model:
        return Hardware(name=platform.machine(), device="cpu", threads=1, max_batch_tokens=None)
    from dasbench.models import devices

    name = devices.hardware_name(model.device)
    return Hardware(name=name, device=model.device, threads=devices.threads(), max_batch_tokens=model.max_batch_tokens)
