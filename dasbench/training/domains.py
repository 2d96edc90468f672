"""The documents of each domain: those to train on, and those held out to choose the best weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dasbench.data.corpus import Corpus, Selection, open_corpus
from dasbench.errors import DasbenchError
from dasbench.plugins.task import TASKS
from dasbench.progress import log
from dasbench.records import Example
from dasbench.training.options import TrainingPlan

MOST_HELD_OUT = 0.2


@dataclass(frozen=True)
class Domain:
    name: str
    selection: Selection
    held_out: Sequence[Example]
    train: Sequence[Example]


def read_domains(plan: TrainingPlan) -> list[Domain]:
    """Only train splits are read, so validation and test splits stay free for runs."""
    named = [task for task in plan.tasks if task in TASKS.names()]
    corpora = [
        open_corpus(
            task,
            data=_data_of(str(task), plan.data, len(named)) if task in named else None,
            columns=plan.columns,
            encoding=plan.encoding,
        )
        for task in plan.tasks
    ]
    if plan.data is not None and not named:
        raise DasbenchError("--data is for named tasks, and --tasks holds only paths. Leave it out.")
    names = [corpus.name for corpus in corpora]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise DasbenchError(f"Two domains are called '{twice}'. Give each once, and files or folders of other names.")
    return sorted((_divide(corpus, plan) for corpus in corpora), key=lambda domain: domain.name)


def _data_of(task: str, data: Path | None, named_tasks: int) -> Path | None:
    if data is None:
        return None
    data = data.expanduser()
    if (data / task).exists():
        return data / task
    holds_tasks = any((data / name).is_dir() for name in TASKS.names())
    if named_tasks > 1 or holds_tasks:
        raise DasbenchError(f"There is no folder {data / task}. --data holds one sub-folder for each named task.")
    return data


def _divide(corpus: Corpus, plan: TrainingPlan) -> Domain:
    usable = plan.steps * plan.share + plan.held_out
    selection = corpus.training(min(plan.train_limit or usable, usable))
    for note in selection.notes:
        log.warning(f"{corpus.name}: {note}")
    examples = selection.examples
    if len(examples) < 2:
        raise DasbenchError(f"{corpus.origin} has one training document, and one must be held out. Give more data.")
    available = len(examples) if len(examples) < usable else min(selection.total, plan.train_limit or selection.total)
    count = min(plan.held_out, max(1, int(available * MOST_HELD_OUT)))
    return Domain(corpus.name, selection, examples[:count], examples[count:])
