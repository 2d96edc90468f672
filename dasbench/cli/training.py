"""The command that trains generators."""

from pathlib import Path
from typing import Annotated, Any

import typer

import dasbench
from dasbench.cli.flags import Json, flag, takes
from dasbench.cli.printing import print_json

app = typer.Typer()


def _count(description: str) -> Any:
    return flag("N", description)


@app.command()
@takes("columns", "encoding", "revision", "device", "plugins")
def generator(
    tasks: Annotated[str | None, flag("NAME|PATH[,...]", "The domains: tasks, or files or folders of yours.")] = None,
    out: Annotated[Path | None, flag("DIR", "A new folder for the model.")] = None,
    method: Annotated[
        str | None, flag("NAME", "single, mixed or adversarial. [default: single for one domain, else mixed]")
    ] = None,
    init: Annotated[
        str | None, flag("ID|DIR|scratch", "An encoder-decoder, a BERT, or scratch. [default: google-t5/t5-small]")
    ] = None,
    data: Annotated[Path | None, flag("DIR", "A folder with one sub-folder for each named task.")] = None,
    tags: Annotated[
        bool | None, flag("", "Lead each source with its domain's name. [default: on for mixed]", "--tags/--no-tags")
    ] = None,
    max_lambda: Annotated[float | None, flag("X", "What λ rises to, for adversarial. [default: 1]", "--lambda")] = None,
    steps: Annotated[int | None, _count("Updates; warm-up and λ scale with them. [default: 2000]")] = None,
    batch_size: Annotated[int | None, _count("Documents a step, in equal shares of the domains. [default: 8]")] = None,
    learning_rate: Annotated[float | None, flag("X", "The highest. [default: by the kind of model]")] = None,
    max_source_tokens: Annotated[int | None, _count("Cut sources to this. [default: the tokenizer's limit]")] = None,
    max_tokens: Annotated[int | None, _count("Cut summaries to this. [default: 140]")] = None,
    train_limit: Annotated[int | None, _count("The most documents a domain, held-out ones included.")] = None,
    held_out: Annotated[int | None, _count("Training documents a domain to validate on. [default: 64]")] = None,
    validations: Annotated[int | None, _count("How many times to validate. [default: 10]")] = None,
    seed: Annotated[int | None, _count("Drives batches, dropout and new weights. [default: 0]")] = None,
    width: Annotated[int | None, _count("For scratch. [default: 512]")] = None,
    layers: Annotated[int | None, _count("For scratch, in encoder and decoder each. [default: 6]")] = None,
    heads: Annotated[int | None, _count("For scratch. [default: 8]")] = None,
    vocabulary: Annotated[int | None, _count("For scratch: the most tokens to learn. [default: 16000]")] = None,
    dtype: Annotated[
        str | None, flag("NAME", "auto, float32 or bfloat16, for the products; weights are float32. [default: auto]")
    ] = None,
    max_batch_tokens: Annotated[int | None, _count("Tokens in one pass of a step; this sets peak memory.")] = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Train a summariser on one domain or several, with or without an adversarial domain classifier.

    The same command resumes.
    """
    own = {name: value for name, value in locals().items() if name not in ("json", "options")}
    model = dasbench.train_generator(**own, **options)
    if json:
        print_json(model.to_json())
    elif best := model.record.best:
        print(f"{model.folder}: the weights of step {best.step:,}, with a held-out loss of {best.summary_loss:.3f}.")
        print(f"Curves: {model.folder / 'curves.png'}. Decode with: dasbench run --model {model.folder} ...")
