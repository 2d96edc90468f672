"""The options of `dasbench train generator`, with their defaults and the combinations that are refused."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal, TypedDict

from dasbench.errors import DasbenchError
from dasbench.plugins.settings import Configurable, setting

Method = Literal["single", "mixed", "adversarial"]
SCRATCH = "scratch"
SIZES = ("width", "layers", "heads", "vocabulary")
WHERE_AND_HOW = ("tasks", "data", "columns", "encoding", "plugins", "out", "device", "max_batch_tokens")
"""Options that may change when a training is resumed. The data is known by its content."""


class TrainingOptions(TypedDict, total=False):
    """The keywords of `dasbench.train_generator`: each flag of the command line, `--lambda` as `max_lambda`."""

    method: str | None
    init: str | Path | None
    revision: str | None
    data: str | Path | None
    columns: Mapping[str, str] | None
    encoding: str | None
    plugins: Sequence[str | Path] | None
    tags: bool | None
    max_lambda: float | None
    steps: int | None
    batch_size: int | None
    learning_rate: float | None
    max_source_tokens: int | None
    max_tokens: int | None
    train_limit: int | None
    held_out: int | None
    validations: int | None
    seed: int | None
    width: int | None
    layers: int | None
    heads: int | None
    vocabulary: int | None
    device: str | None
    dtype: str | None
    max_batch_tokens: int | None


class TrainingPlan(Configurable):
    """Options with their defaults filled in and their ranges checked."""

    tasks: tuple[str | Path, ...]
    out: Path
    method: Method
    init: str | Path = "google-t5/t5-small"
    revision: str | None = None
    data: Path | None = None
    columns: Mapping[str, str] | None = None
    encoding: str | None = None
    plugins: tuple[Path, ...] = ()
    tags: bool = False
    max_lambda: float = setting(1.0, "", ge=0)
    steps: int = setting(2000, "", ge=1)
    batch_size: int = setting(8, "", ge=1)
    learning_rate: float | None = setting(None, "", gt=0)
    max_source_tokens: int | None = setting(None, "", ge=1)
    max_tokens: int = setting(140, "", ge=2, le=4096)
    train_limit: int | None = setting(None, "", ge=2)
    held_out: int = setting(64, "", ge=1)
    validations: int = setting(10, "", ge=1)
    seed: int = setting(0, "", ge=0, lt=2**32)
    width: int = setting(512, "", ge=2)
    layers: int = setting(6, "", ge=1)
    heads: int = setting(8, "", ge=1)
    vocabulary: int = setting(16_000, "", ge=260)
    device: str = "auto"
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    max_batch_tokens: int | None = setting(None, "", ge=1)

    @property
    def share(self) -> int:
        """The documents that each domain gives to a step."""
        return -(-self.batch_size // len(self.tasks))

    def settings(self) -> dict[str, Any]:
        """What decides the weights, beside the data and the model that they start from."""
        unused = [*(() if self.init == SCRATCH else SIZES), *(() if self.method == "adversarial" else ["max_lambda"])]
        return {key: value for key, value in asdict(self).items() if key not in (*WHERE_AND_HOW, "init", *unused)}


def make_training_plan(
    tasks: str | Path | Sequence[str | Path] | None, out: str | Path | None, options: Mapping[str, Any]
) -> TrainingPlan:
    if isinstance(tasks, str):
        tasks = [name.strip() for name in tasks.split(",") if name.strip()]
    tasks = [tasks] if isinstance(tasks, Path) else tasks
    if not tasks:
        raise DasbenchError("Give --tasks: one or several names or paths, with commas. See `dasbench list tasks`.")
    if out is None:
        raise DasbenchError("Give --out, a new folder for the model.")
    given = {key: value for key, value in options.items() if value is not None}
    method = given.get("method", "single" if len(tasks) == 1 else "mixed")
    defaults = {"method": method, "tags": method == "mixed"}
    plan = TrainingPlan.configure({**defaults, **given, "tasks": tasks, "out": Path(out).expanduser()})

    if method == "single" and len(tasks) > 1:
        raise DasbenchError(f"--method single takes one domain, and got {len(tasks)}. Use mixed or adversarial.")
    if method != "single" and len(tasks) == 1:
        raise DasbenchError(f"--method {method} needs two domains or more. Add one to --tasks, or use single.")
    if plan.tags and method != "mixed":
        raise DasbenchError(f"Only --method mixed has tags, and this is {method}. Leave --tags out.")
    if "max_lambda" in given and method != "adversarial":
        raise DasbenchError(f"--lambda is for --method adversarial, and this is {method}. Leave it out.")
    if plan.init != SCRATCH and (size := next((name for name in SIZES if name in given), None)):
        raise DasbenchError(f"--{size} is for --init scratch; {plan.init} has its own size. Leave it out.")
    if plan.init == SCRATCH and plan.revision:
        raise DasbenchError("--revision is for a model on the Hub, not for --init scratch. Leave it out.")
    if plan.width % plan.heads:
        raise DasbenchError(f"--width {plan.width} must be a multiple of --heads {plan.heads}. Change either.")
    return plan
