"""The flags that several commands share, and the parsing of their KEY=VALUE forms."""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from dasbench.errors import DasbenchError


def flag(metavar: str, description: str, *names: str, choices: Callable[[], Sequence[str]] | None = None) -> Any:
    """`choices` gives what the shell completes, also after a comma."""

    def complete(incomplete: str) -> list[str]:
        earlier = incomplete[: incomplete.rfind(",") + 1]
        return [earlier + choice for choice in choices()] if choices else []

    return Option(*names, metavar=metavar, help=description, show_default=False, autocompletion=complete)


def _installed(kind: str) -> Callable[[], list[str]]:
    def names() -> list[str]:
        from importlib.metadata import entry_points

        return sorted(entry_points(group=f"dasbench.{kind}").names)

    return names


Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on stdout.")]

SHARED: dict[str, Any] = {
    "decoder": Annotated[
        str | None, flag("NAME[,NAME...]", "See `dasbench list decoders`.", choices=_installed("decoders"))
    ],
    "task": Annotated[
        str | None,
        flag("NAME|PATH", "See `dasbench list tasks`; or a file or folder of your own.", choices=_installed("tasks")),
    ],
    "model": Annotated[str | None, flag("ID|DIR", "The generator. [default: the task's]")],
    "data": Annotated[Path | None, flag("PATH", "A local copy of the task's data, in place of the Hub's.")],
    "split": Annotated[str | None, flag("NAME", "train, validation, test or all. [default: test]")],
    "limit": Annotated[int | None, flag("N", "Evaluate a sample of this many documents.")],
    "train_limit": Annotated[int | None, flag("N", "Documents that DAS trains and tunes on. [default: 1000]")],
    "seed": Annotated[int | None, flag("N", "Drives training and sampling. [default: 0]")],
    "sample_seed": Annotated[int | None, flag("N", "Decides which documents --limit takes. [default: 0]")],
    "settings": Annotated[list[str] | None, flag("[OWNER.]KEY=VALUE", "A setting; may be repeated.", "--set")],
    "metrics": Annotated[
        str | None,
        flag("NAME[,NAME...]", "See `dasbench list metrics`. [default: default]", choices=_installed("metrics")),
    ],
    "columns": Annotated[list[str] | None, flag("ROLE=NAME,...", "Such as source=body,reference=abstract.")],
    "encoding": Annotated[str | None, flag("NAME", "The files' text encoding. [default: utf-8]")],
    "revision": Annotated[str | None, flag("REV", "The model's branch, tag or commit on the Hub.")],
    "device": Annotated[str | None, flag("NAME", "auto, cpu, cuda or cuda:N. [default: auto]")],
    "dtype": Annotated[str | None, flag("NAME", "auto, float32, bfloat16 or float16. [default: auto]")],
    "max_batch_tokens": Annotated[int | None, flag("N", "Tokens that the caches hold at once; this sets peak memory.")],
    "workers": Annotated[int | None, flag("N", "Decode in this many local processes, one a GPU where there are GPUs.")],
    "scheduler": Annotated[str | None, flag("ADDRESS", "Decode on the Dask cluster that runs there.")],
    "plugins": Annotated[list[Path] | None, flag("FILE.py", "Load plug-ins from a file; may be repeated.", "--plugin")],
    "name": Annotated[str | None, flag("LABEL", "The run's label in tables, and its folder's name.")],
    "out": Annotated[Path | None, flag("DIR", "Where runs go. [default: runs]")],
    "config": Annotated[Path | None, flag("FILE", "These options in a TOML, YAML or JSON file. Flags win.")],
}
EVALUATION = ("split", "limit", "sample_seed", "metrics", "name", "out")

Command = Callable[..., None]


def takes(*names: str, but: Sequence[str] = ()) -> Callable[[Command], Command]:
    """Give a command the named shared flags, or all `but` some. They reach it as `**options`, parsed."""

    def extend(command: Command) -> Command:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
        shared = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=SHARED[name])
            for name in names or SHARED
            if name not in but
        ]
        parameters = [*shared, *(parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in own)]

        @wraps(command)
        def parsed(**options: Any) -> None:
            if options.get("settings"):
                options["settings"] = pairs(options["settings"], "--set")
            if options.get("columns"):
                options["columns"] = pairs(",".join(options["columns"]).split(","), "--columns")
            command(**options)

        parsed.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        parsed.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return parsed

    return extend


def pairs(items: Sequence[str], option: str) -> dict[str, str]:
    for item in items:
        if "=" not in item:
            raise DasbenchError(f"{option} takes KEY=VALUE, and got '{item}'.")
    return {key.strip(): value for key, _, value in (item.partition("=") for item in items)}
