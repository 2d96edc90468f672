"""Tuning and retraining, on a task whose answer is known: humans write only a few words, and the generator others."""

import json
import random
from pathlib import Path

import pytest
import tiny
import torch

import dasbench
from dasbench import CandidateScorer, Discriminator, SearchDefaults, Weights, discriminators, setting
from dasbench.decoders import held_out
from dasbench.decoders.das_retrain import DasRetrain
from dasbench.decoders.das_single import DasSingle
from dasbench.plugins.decoder import DECODERS
from dasbench.plugins.discriminator import DISCRIMINATORS

HUMAN_WORDS = ["crew", "swam", "to", "shore"]
EXAMPLE = Path(__file__).parents[2] / "examples" / "dasbench_example" / "naive_bayes.py"
WEAK = 1e-6
SEEN = []


class Penalties(CandidateScorer):
    def __init__(self, by_token):
        self.by_token = by_token

    def score(self, candidates):
        so_far = (self.by_token[candidates.prefixes] * (candidates.prefixes >= 0)).sum(2)
        return -candidates.of_parents(so_far) - self.by_token[candidates.tokens]


class Scripted(Discriminator):
    """Its script has it, in each round, penalise the words that humans never write (+), the others (-), or stay (=)."""

    search = SearchDefaults(alphas=(WEAK, 20), k_rerank=60)

    script: str = setting("+", "")
    scale: float = setting(1.0, "")
    scoring_settings = ("scale",)

    def learn(self, data, progress):
        SEEN.append(data)
        is_human = torch.zeros(len(tiny.SPECIAL + tiny.WORDS), dtype=torch.bool)
        is_human[[token for example in data.train for token in example.human]] = True
        penalty = 1.0 * (is_human if self.script[data.round] == "-" else ~is_human)
        return {"penalty": penalty, "round": torch.tensor(data.round)}

    def learn_again(self, model, data, progress):
        return model if self.script[data.round] == "=" else self.learn(data, progress)

    def scorer(self, model, generator):
        return Penalties(self.scale * model["penalty"])


@pytest.fixture(autouse=True)
def scripted(monkeypatch):
    for registry in DECODERS, DISCRIMINATORS:
        monkeypatch.setattr(registry, "registered", {})
    dasbench.register("scripted")(Scripted)
    SEEN.clear()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The task, and a generator that finds all words nearly as likely, and so is easy to steer."""
    folder, rng = tmp_path_factory.mktemp("known"), random.Random(0)
    tiny.save(folder / "model", "llama", initializer_range=0.02)
    (folder / "task").mkdir()
    for split, size in ("train", 40), ("test", 4):
        rows = [{"source": tiny.text(rng, 12), "reference": " ".join(rng.sample(HUMAN_WORDS, 4))} for _ in range(size)]
        (folder / "task" / f"{split}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


@pytest.fixture
def run(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(held_out, "LEAST_TO_TUNE", 8)

    def run(decoder, train_limit=40, **settings):
        settings = {"max_tokens": 5, "min_tokens": 4, "beams": 2, "discriminator": "scripted"} | settings
        options = {"model": folder / "model", "out": tmp_path, "device": "cpu", "metrics": "length"}
        return dasbench.run(decoder, folder / "task", train_limit=train_limit, settings=settings, **options)

    return run


def human_share(run):
    lines = (run.folder / "outputs.jsonl").read_text().splitlines()
    words = [word for line in lines for word in json.loads(line)["output"].split()]
    return sum(word in HUMAN_WORDS for word in words) / max(len(words), 1)


@pytest.mark.parametrize(
    ("script", "alphas", "chosen"), [("+", (WEAK, 20), 20), ("+", (20, WEAK), 20), ("-", (WEAK, 20), WEAK)]
)
def test_tuning_picks_the_better_alpha(script, alphas, chosen, run, monkeypatch):
    monkeypatch.setattr(Scripted, "search", SearchDefaults(alphas=alphas, k_rerank=60))
    (result,) = run("das-single", script=script)
    assert result.record.facts["alpha"] == chosen


@pytest.mark.parametrize(("script", "kept"), [("+-+", 0), ("++-", 1), ("-++", 2)])
@pytest.mark.parametrize("train_limit", [40, 20])
def test_a_harmful_round_is_dropped(script, kept, train_limit, run):
    (result,) = run("das-retrain", train_limit, script=script, alpha=20, rounds=2, round_limit=4)
    assert result.record.facts["rounds"] == kept
    assert human_share(result) > 0.9
    assert any("first discriminator is kept" in note for note in result.record.notes) == (kept == 0)


def test_a_round_that_changes_nothing_is_the_last_and_is_not_measured_again(run, monkeypatch):
    measured = []
    monkeypatch.setattr(Scripted, "held_out_logits", lambda self, model, data: measured.append(data.round) or [])
    (result,) = run("das-retrain", 20, script="++=+", alpha=20, rounds=3, round_limit=4)
    assert (result.record.facts["rounds"], [data.round for data in SEEN], measured) == (1, [0, 1], [0, 1])


@pytest.mark.parametrize("kind", ["naive-bayes", "head", "prefix-lm"])
def test_das_moves_outputs_toward_the_humans(kind, run, tiny_encoder, monkeypatch):
    schedule = discriminators.Schedule(learning_rate=5e-3, batch_size=4, epochs=2)  # The encoder is not pretrained.
    monkeypatch.setattr(discriminators, "Schedule", lambda **_: schedule)
    namespace = {"__name__": "example"}
    exec(EXAMPLE.read_text(), namespace)
    dasbench.register("naive-bayes")(namespace["NaiveBayes"])
    own = {"prefix-lm": {"encoder": tiny_encoder}, "head": {"without": "support,fluency"}}.get(kind, {})
    beam, single, retrained = run("beam,das-single,das-retrain", discriminator=kind, rounds=1, k_rerank=40, **own)
    assert human_share(retrained) > human_share(beam) + 0.3
    if kind != "prefix-lm":  # Until it is retrained, the search escapes it through words that it has never seen.
        assert human_share(single) > human_share(beam) + 0.5


def test_a_discriminator_gets_no_more_generated_summaries_than_it_asks_for(run, monkeypatch):
    monkeypatch.setattr(Scripted, "generated_limit", 3)
    run("das-retrain", 30, script="++", alpha=1, rounds=1, round_limit=5)
    assert [(data.round, len(data.train), len(data.decoded)) for data in SEEN] == [(0, 24, 3), (1, 24, 5)]
    assert all(example.generated for data in SEEN for example in data.held_out)


def test_only_a_training_setting_trains_again_and_a_cached_step_not_even_then(run, monkeypatch):
    steps, learn = [], Scripted.learn

    def learn_in_two_steps(self, data, progress):
        step = data.cached("step", lambda progress: steps.append(1) or Weights({"one": torch.ones(1)}, {"two": 2}))
        assert (step.tensors["one"], step.config["two"]) == (1, 2)
        return learn(self, data, progress)

    monkeypatch.setattr(Scripted, "learn", learn_in_two_steps)
    runs = [run("das-single", 20, alpha=5, **more)[0] for more in ({}, {"scale": 0}, {"script": "-"})]
    assert (len(SEEN), len(steps)) == (2, 1)
    assert [round(human_share(one)) for one in runs] == [1, 0, 0]
    assert runs[1].record.label.endswith("discriminator=scripted scale=0")


@pytest.mark.parametrize("parent", [DasSingle, DasRetrain])
def test_a_subclass_is_tuned_with_its_own_scorer(parent, run):
    @dasbench.register("contrary")
    class Contrary(parent):
        def scorer(self, context):
            return Penalties(1 - super().scorer(context).by_token)

    more = {"script": "++", "rounds": 1, "round_limit": 4} if parent is DasRetrain else {}
    assert [one.record.facts["alpha"] for one in run("das-single,contrary", **more)] == [20, WEAK]


def test_a_subclass_that_trains_otherwise_gets_its_own_checkpoint(run):
    @dasbench.register("frugal")
    class Frugal(DasSingle):
        def hold_out(self, bench):
            split = super().hold_out(bench)
            split.train = split.train[:5]
            return split

    run("das-single,frugal,rerank", 20, alpha=1)
    assert [len(data.train) for data in SEEN] == [16, 5]
