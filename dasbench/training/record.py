"""`training.json`: what a model was trained on, how, and how that went."""

from pathlib import Path
from typing import Any

import pydantic

from dasbench.models.locating import TRAINING_FILE, TRAINING_FORMAT_VERSION
from dasbench.storage import read_versioned, write_atomically


class DomainRecord(pydantic.BaseModel, frozen=True):
    name: str
    origin: str
    fingerprint: str
    train: int
    held_out: int


class Measures(pydantic.BaseModel, frozen=True):
    """Losses are in nats, a token and a document; accuracies in percent. Without a classifier, its own are None."""

    step: int
    summary_loss: float
    domain_loss: float | None = None
    domain_accuracy: float | None = None
    reversal: float | None = None
    """λ at this step."""
    probe_accuracy: float | None = None
    """Of a fresh linear probe on the frozen encoder. Only on held-out documents."""


class History(pydantic.BaseModel):
    """A training so far."""

    steps: list[Measures] = []
    validations: list[Measures] = []
    seconds: float = 0.0
    """Steps and validations, without loading and saving."""
    tokens: int = 0
    """Of sources and summaries, without padding."""

    @property
    def best(self) -> Measures | None:
        return min(self.validations, key=lambda one: one.summary_loss, default=None)


class TrainingRecord(pydantic.BaseModel, frozen=True):
    format_version: int = TRAINING_FORMAT_VERSION
    identity: str
    """Stands for everything that decides the weights."""
    finished: bool = False
    init: str
    init_fingerprint: str | None
    settings: dict[str, Any]
    resolved: dict[str, Any] = {}
    """What the model and the machine decided: the source limit, the learning rate, the precision, the hardware."""
    domains: list[DomainRecord]
    prompts: dict[str, str]
    unseen_prompt: str
    best: Measures | None = None
    """The validation whose weights are kept."""
    validations: list[Measures] = []
    seconds: float = 0.0
    tokens: int = 0
    earlier: list[dict[str, Any]] = []
    """The trainings that `init` had been through, oldest first. Their documents are in `trained_on` too."""
    trained_on: list[str] = pydantic.Field(repr=False)

    def after(self, history: History) -> "TrainingRecord":
        names = ("best", "validations", "seconds", "tokens")
        finished = len(history.steps) == self.settings["steps"]
        return self.model_copy(update={"finished": finished, **{name: getattr(history, name) for name in names}})

    def save(self, folder: Path) -> None:
        write_atomically(folder / TRAINING_FILE, self.model_dump_json(indent=1) + "\n")

    @classmethod
    def load(cls, folder: Path) -> "TrainingRecord":
        mend = "Choose another --out."
        return read_versioned(folder / TRAINING_FILE, TRAINING_FORMAT_VERSION, cls.model_validate, mend)
