"""On a task whose answer is known: humans write six of a few words, and the generator any."""

import json
import random
from dataclasses import replace

import pytest
import tiny
import torch

import dasbench
from dasbench import Document, Lora
from dasbench.decoders.adapter import scorer, training
from dasbench.decoders.adapter.calibration import Calibration
from dasbench.decoders.adapter.scorer import LikelihoodRatio
from dasbench.decoders.beam import Beam
from dasbench.search.replay import replay

HUMAN_WORDS = ["crew", "swam", "to", "shore", "a", "storm", "hit", "town"]
NO_PENALTIES = Calibration([0, 0], [0, 0], 0, 0, 0, [0] * 5, [])


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("known"), random.Random(0)
    for split, size in ("train", 60), ("test", 6):
        rows = [{"source": tiny.text(rng, 12), "reference": " ".join(rng.sample(HUMAN_WORDS, 6))} for _ in range(size)]
        (folder / f"{split}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


def words(run):
    return [json.loads(line)["output"].split() for line in (run.folder / "outputs.jsonl").read_text().splitlines()]


def human_share(run):
    written = [word for summary in words(run) for word in summary]
    return sum(word in HUMAN_WORDS for word in written) / max(len(written), 1)


@pytest.mark.parametrize(("family", "backend"), [("flan-t5", "fast"), ("llama", "fast"), ("llama", "transformers")])
def test_das_and_finetuned_learn_the_humans_words_from_one_training(
    family, backend, task, options, tiny_model, monkeypatch
):
    trainings, train = [], training.train_lora
    monkeypatch.setattr(training, "train_lora", lambda *given: trainings.append(1) or train(*given))
    settings = {"max_tokens": 16, "beams": 3, "epochs": 5, "learning_rate": 0.02, "copy_weight": 0, "rounds": 2}
    options |= {"task": task, "model": tiny_model(family).folder, "train_limit": 60, "backend": backend}
    beam, *learnt = dasbench.run("beam,das-single,das-retrain,finetuned", **options | {"settings": settings})
    assert len(trainings) == 1
    assert human_share(beam) < 0.5 < 0.8 < min(map(human_share, learnt))
    assert abs(sum(map(len, words(learnt[1]))) / 6 - 6) <= 1.5


def search(generator, lora, calibration, alpha, **rules):
    context = type("Context", (), {"generator": generator})
    documents = [Document(str(number), tiny.text(random.Random(number), 9)) for number in range(4)]
    steering = None if lora is None else LikelihoodRatio(lora, calibration, generator)
    outputs = Beam(max_tokens=8, min_tokens=1).search(
        documents, context, steering, alpha=alpha, block_controls=True, **rules
    )
    return [output.tokens for output in sorted(outputs, key=lambda output: output.id)]


def random_lora(generator):
    torch.manual_seed(0)
    lora = Lora(generator.backend.linear_layers, 2).requires_grad_(False)
    for up in lora.up.values():
        up.normal_(0, 0.3)
    return lora


def test_unweighted_and_at_full_strength_das_is_beam_search_of_the_adapted_model(tiny_model, any_cache, monkeypatch):
    monkeypatch.setattr(scorer, "OPENING_WEIGHT", 0)
    monkeypatch.setattr(scorer, "ENDING_WEIGHT", 0)
    generator = tiny_model("llama").generator
    lora = random_lora(generator)
    steered = search(generator, lora, NO_PENALTIES, 1, shortlist=500, prune=True)
    assert steered == search(generator.with_adapter(lora), None, None, 1) != search(generator, None, None, 1)


def test_the_opening_and_the_end_token_weigh_more(tiny_model):
    generator = tiny_model("llama").generator
    lora, source = random_lora(generator), generator.reader(12).read(Document("a", "a storm hit town"))
    tokens = [*range(10, 19), tiny.EOS]
    plain, adapted = (generator.log_probs([source], [tokens], one)[0] for one in (None, lora))
    ratio = adapted - plain
    logit = ratio.sum() + 0.8 * ratio[:5].clamp(-8, 8).sum() + 4 * adapted[-1]
    [[(_, log_d)]] = replay(generator, [source], [[tokens]], LikelihoodRatio(lora, NO_PENALTIES, generator))
    assert log_d == pytest.approx(logit.item() - 1000, abs=0.01)


def test_no_summary_is_empty_however_dear_each_token_is(tiny_model):
    generator = tiny_model("llama").generator
    blank = [tiny.PAD, tiny.EOS, tiny.BOS, 3]
    hasty = replace(NO_PENALTIES, long_penalty=100, blank_tokens=blank)
    for tokens in search(generator, random_lora(generator), hasty, 1, shortlist=500, ending="shortlist", prune=True):
        assert len(tokens) == 2
        assert tokens[0] not in blank
