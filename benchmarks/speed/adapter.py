"""`adapter`'s training against peft, and the whole preparation of `das-retrain` against one pass of `beam`."""

import os
import tempfile
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from unittest import mock

import peft
import transformers
from timing import print_row, race
from workloads import BART, T5, Context, Setting, decode

import dasbench
from dasbench import Generator, TrainingData, TrainingExample
from dasbench.data.corpus import open_corpus
from dasbench.decoders.adapter.settings import LoraSettings
from dasbench.decoders.adapter.training import BATCH_SIZE, train_lora
from dasbench.decoders.beam import Beam
from dasbench.models.encodings import Encodings

LORA = LoraSettings(copy_weight=0)


def ours(generator: Generator, examples: Sequence[TrainingExample], max_tokens: int) -> float:
    """The time includes encoding each source, and the loss on one held-out document after each epoch."""
    data = TrainingData(generator, examples, examples[:1], max_tokens, 0, 0, None, None)
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(generator.backend, "encodings", Encodings(Path(folder))),
    ):
        started = time.perf_counter()
        train_lora(LORA, data, Path(folder, "progress"))
        return time.perf_counter() - started


def theirs(generator: Generator, examples: Sequence[TrainingExample]) -> float:
    """The same layers, rank, batch size, epochs and precision. Otherwise `Trainer` has its defaults."""
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(generator.checkpoint.folder, dtype=generator.dtype)
    layers = list(generator.backend.linear_layers)
    model = peft.get_peft_model(model, peft.LoraConfig(r=LORA.rank, lora_alpha=LORA.rank, target_modules=layers))
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(None):
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=BATCH_SIZE,
            num_train_epochs=LORA.epochs,
            learning_rate=LORA.learning_rate,
            save_strategy="no",
            remove_unused_columns=False,
            disable_tqdm=True,
            use_cpu=generator.device.type == "cpu",
        )
        rows = [{"input_ids": list(one.source.tokens), "labels": list(one.human)} for one in examples]
        collator = transformers.DataCollatorForSeq2Seq(generator.tokenizer)
        return transformers.Trainer(model, arguments, collator, rows).train().metrics["train_runtime"]


def lora(setting: Setting) -> None:
    for model, count in (T5, setting.scaled(32)), (BART, setting.scaled(16)):
        generator = setting.generator(model)
        reader, examples = generator.reader(setting.max_tokens), []
        for one in setting.examples("tldr", count):
            human = generator.tokenizer.encode(one.references[0], truncation=True, max_length=setting.max_tokens)
            examples.append(TrainingExample(reader.read(one.document), human, None))
        contenders = {"ours": partial(ours, generator, examples, setting.max_tokens)}
        timings = race(contenders | {"peft": partial(theirs, generator, examples)}, setting.repeats, own_clock=True)
        print_row(f"`adapter`'s training, {Path(model).name}, {count} × `tldr`", "peft", *timings.values())


def preparation(setting: Setting) -> None:
    """Each side runs once, from an empty cache. `--train-limit 1000` is the default of a run."""
    generator, task, count = setting.generator(BART), setting.task("tldr"), setting.train_limit
    corpus = open_corpus(**task)
    posts = corpus.training(count, corpus.evaluation("validation", 1)).examples
    options = {"model": setting.model(BART), "device": setting.device, "train_limit": count, "limit": 1}
    options |= {"split": "validation", "metrics": "length", "settings": {"max_tokens": setting.max_tokens}}
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, DASBENCH_CACHE=folder):
        contenders = {
            "das": partial(dasbench.run, "das-retrain", **task, **options, out=Path(folder, "runs")),
            "beam": partial(decode, Beam(max_tokens=setting.max_tokens), posts, Context(generator)),
        }
        print_row(f"preparing `das-retrain`, {count} × `tldr`", "`beam` on those", *race(contenders, 1).values())
