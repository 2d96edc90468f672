"""From a plan to its data, its model and its decoders, with every mistake found before any long work."""

from dataclasses import dataclass

from dasbench.data.corpus import Corpus, Selection, open_corpus
from dasbench.data.identity import source_hash
from dasbench.errors import DasbenchError
from dasbench.models.locating import locate
from dasbench.plugins.task import TASKS, Task
from dasbench.progress import log
from dasbench.runs.engine import Engine, ModelChoice, Models
from dasbench.runs.options import Plan, Routed


@dataclass(frozen=True)
class Setup:
    engine: Engine
    training: Selection | None


def open_task(plan: Plan, routed: Routed) -> Corpus:
    if plan.task is None:
        raise DasbenchError(f"Give --task: a path, or one of {', '.join(TASKS.names())}.")
    return open_corpus(plan.task, data=plan.data, columns=plan.columns, encoding=plan.encoding, settings=routed.task)


def set_up(
    plan: Plan, routed: Routed, corpus: Corpus | None, evaluated: Selection | None, models: Models | None = None
) -> Setup:
    decoders = routed.decoders.values()
    training = None
    if trainers := [name for name, decoder in routed.decoders.items() if decoder.trains]:
        if corpus is None:
            raise DasbenchError(
                f"{trainers[0]} needs training data. Give --task, or a checkpoint: --set discriminator=FOLDER."
            )
        training = corpus.training(plan.train_limit, evaluated)
    for note in dict.fromkeys(note for part in (evaluated, training) if part for note in part.notes):
        log.warning(note)
    for name, decoder in routed.decoders.items():
        if training and decoder.trains and len(training.examples) < decoder.least_training:
            raise DasbenchError(
                f"{name} needs at least {decoder.least_training} training documents, and has "
                f"{len(training.examples)}. Raise --train-limit, or give more data."
            )
        if given := decoder.given():
            _refuse_overlap(f"The checkpoint given to {name}", given.trained_on, evaluated)

    model = None
    if any(decoder.uses_model for decoder in decoders):
        task = corpus.task if corpus else Task()
        checkpoint = locate(plan.model or task.default_model, plan.revision)
        _refuse_overlap(f"The model {checkpoint.name}", checkpoint.trained_on(), evaluated)
        from dasbench.models.devices import choose

        prompts = task.instruction, checkpoint.trained_prompt(corpus.name if corpus else None)
        model = ModelChoice(checkpoint, *choose(plan.device, plan.dtype), *prompts, plan.max_batch_tokens)
    return Setup(Engine(model, plan.seed, models or Models(len(decoders) > 1 or bool(trainers))), training)


def _refuse_overlap(what: str, trained_on: frozenset[str], evaluated: Selection | None) -> None:
    examples = evaluated.examples if evaluated and trained_on else ()
    if seen := [example.id for example in examples if source_hash(example.source) in trained_on]:
        raise DasbenchError(
            f"{what} was trained on {len(seen):,} of the evaluated documents, such as {seen[0]}. "
            "Evaluate other documents, or train it without these."
        )
