import json
import shutil
from pathlib import Path

import pytest
import torch

import dasbench
from dasbench import Artifact, DasbenchError
from dasbench.decoders.adapter import Adapter
from dasbench.decoders.das_retrain import DasRetrain
from dasbench.discriminators.trainer import _accuracy
from dasbench.execution.engine import Engine
from dasbench.models.encodings import Encodings
from dasbench.models.fast import passes
from dasbench.plugins.discriminator import DISCRIMINATORS

FIXTURES = Path(__file__).parents[1] / "fixtures"


def texts(run):
    return [json.loads(line)["output"] for line in (run.folder / "outputs.jsonl").read_text().splitlines()]


def run(decoders, options, **settings):
    return dasbench.run(decoders, **options | {"settings": options["settings"] | settings})


@pytest.mark.parametrize(
    "settings", [{"alpha": 0, "ending": "top"}, {"k_rerank": 1}, {"k_rerank": 1, "ending": "top", "alpha": 5}]
)
def test_with_its_discriminator_off_das_is_beam(settings, options):
    beam, single, retrain = run("beam,das-single,das-retrain", options, **settings)
    assert texts(beam) == texts(single) == texts(retrain)
    assert single.record.training is None


@pytest.mark.parametrize(
    ("kind", "family", "alpha"),
    [("adapter", "bart", 0.8), ("head", "bart", 4), ("prefix-lm", "t5", 4), ("head", "gpt2", 4)],
)
def test_das_steers_from_32_documents_and_says_that_it_did_not_tune(
    kind, family, alpha, options, tiny_model, tiny_encoder
):
    options["model"] = tiny_model(family).folder
    runs = run("beam,das-single,das-retrain", options, discriminator=kind, encoder=tiny_encoder, rounds=1)
    beam, single, retrain = runs
    assert texts(single) != texts(beam) != texts(retrain)
    assert single.record.artifact != retrain.record.artifact
    assert (single.record.facts["rounds"], retrain.record.facts["rounds"]) == (0, 1)
    assert (retrain.record.facts["discriminator"], retrain.record.facts["alpha"]) == (kind, alpha)
    assert any("too few to tune" in note for note in retrain.record.notes)


def test_training_and_tuning_see_no_evaluated_document(options, monkeypatch, tiny_task):
    seen, decode = [], Engine.decode
    monkeypatch.setattr(Engine, "decode", lambda self, d, docs, a: seen.append(docs) or decode(self, d, docs, a))
    learnt, learn = [], Adapter.learn
    monkeypatch.setattr(Adapter, "learn", lambda self, data, path: learnt.append(data) or learn(self, data, path))
    (result,) = run("das-retrain", options | {"train_limit": 250}, rounds=2, round_limit=20, max_tokens=6, beams=2)
    assert not any("too few" in note for note in result.record.notes)
    *training_passes, evaluation = [{document.id for document in documents} for documents in seen]
    training_passes += [{one.source.document.id for one in (*data.train, *data.held_out)} for data in learnt]
    assert len(set().union(*training_passes)) == 250
    assert {name.split("-")[0] for ids in training_passes for name in ids} == {"train"}
    assert len(evaluation) == 12


def test_the_paper_preset_yields_to_explicit_settings():
    paper = DasRetrain.configure({"preset": "paper", "alpha": "0.5"})
    assert (paper.discriminator, paper.k_rerank, paper.alpha, paper.ending) == ("prefix-lm", 10, 0.5, "top")
    assert (paper.round_limit, paper.prune) == (0, False)


@pytest.mark.parametrize("kind", ["adapter", "head"])
def test_a_discriminator_trained_ahead_is_cached_and_can_be_given(kind, options, tmp_path, monkeypatch, tiny_model):
    folder, options["settings"]["discriminator"] = tmp_path / "discriminator", kind
    trained = dasbench.train_discriminator(**options | {"out": folder})
    assert trained.facts["accuracy"][3][1] > 80
    assert Artifact.load(folder).fingerprint == trained.fingerprint
    with pytest.raises(DasbenchError, match="not empty"):
        dasbench.train_discriminator(**options | {"out": folder})

    monkeypatch.setattr(DISCRIMINATORS.load(kind), "learn", None)
    (cached,) = run("das-single", options)
    given, retrained = run("das-single,das-retrain", options, discriminator=folder, rounds=1)
    assert texts(cached) == texts(given) != texts(retrained)
    with pytest.raises(DasbenchError, match="was trained on 32 of the evaluated"):
        run("das-single", options | {"split": "train"}, discriminator=folder)
    with pytest.raises(DasbenchError, match="Train one for this model"):
        run("das-single", options | {"model": tiny_model("t5").folder}, discriminator=folder)


@pytest.mark.parametrize("kind", ["adapter", "head"])
def test_training_repeats_under_a_seed(kind, options, own_cache):
    options["settings"]["discriminator"] = kind

    def train(seed):
        shutil.rmtree(own_cache / "checkpoints", ignore_errors=True)
        return dasbench.train_discriminator(**options | {"out": None, "seed": seed}).fingerprint

    assert train(0) == train(0) != train(1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"discriminator": FIXTURES / "prefix-lm_v1", "without": "content"}, "would change nothing in prefix-lm"),
        ({"discriminator": FIXTURES / "prefix-lm_v1", "reads_source": "false"}, "trained with reads_source=True"),
        ({"discriminator": "prefix-lm", "without": "content"}, "would change nothing in prefix-lm"),
        ({"discriminator": "head", "without": "contents"}, "Did you mean 'content'"),
        ({"discriminator": "prefix-lm", "reads_source": "perhaps"}, "Bad setting reads_source"),
        ({"das-single.withuot": "content"}, "Did you mean 'without'"),
    ],
)
def test_a_setting_that_could_not_act_is_refused(settings, message, options):
    with pytest.raises(DasbenchError, match=message):
        run("das-single", options, **settings)


def test_a_run_is_named_for_only_the_settings_that_its_discriminator_has(options, capsys):
    (result,) = run("das-single", options, discriminator="head", encoder="bert", without="loops")
    assert result.record.label.endswith(" without=loops")
    assert "encoder" not in result.record.settings
    assert "encoder=bert is left out" in capsys.readouterr().err
    assert [result.record.resolved[key] for key in ("k_rerank", "ending", "prune")] == [20, "shortlist", True]


def test_the_discriminators_are_listed_with_their_settings(command):
    code, printed, _ = command("list", "discriminators", "--json")
    listed = {one["name"]: [setting["name"] for setting in one["settings"]] for one in json.loads(printed)}
    assert (code, listed["head"], listed["prefix-lm"]) == (0, ["without"], ["encoder", "reads_source"])


@pytest.mark.parametrize("kind", ["adapter", "head", "prefix-lm"])
def test_no_tensor_is_made_on_the_default_device(kind, options, tiny_encoder, any_cache, monkeypatch, tiny_model):
    """On a GPU, a tensor made without naming its device would be on the wrong one. Here it is on `meta`."""
    monkeypatch.setattr(Engine, "generator", tiny_model("bart").generator)
    options["train_limit"], options["limit"] = 8, 3
    with torch.device("meta"):
        runs = run("greedy,beam-rules,das-retrain", options, discriminator=kind, encoder=tiny_encoder, rounds=1)
    assert [one.scores.n for one in runs] == [3, 3, 3]


def test_reused_encoder_states_count_in_each_decoding_but_not_again_in_training(options, monkeypatch):
    put, day = Encodings.put, 86400
    monkeypatch.setattr(Encodings, "put", lambda self, tokens, states, seconds: put(self, tokens, states, day))
    _, das = run("beam,das-retrain", options, rounds=1)
    assert das.record.timing.prepare_seconds < day <= das.record.timing.decode_seconds


def test_a_model_with_no_encoder_reads_each_prompt_once_and_writes_the_same(options, tiny_model, monkeypatch):
    prompts, read = [], passes.read_prefix
    monkeypatch.setattr(
        passes, "read_prefix", lambda stack, its, causal: prompts.extend(its) or read(stack, its, causal)
    )
    options["model"], options["train_limit"], options["limit"] = tiny_model("llama").folder, 10, 3
    kept = run("beam,das-retrain", options, rounds=1)
    assert 13 <= len(prompts) == len({*map(tuple, prompts)})
    monkeypatch.setattr(Encodings, "put", lambda *_: None)
    again = run("beam,das-retrain", options | {"fresh": True, "out": options["out"] / "again"}, rounds=1)
    assert len(prompts) > 3 * len({*map(tuple, prompts)})
    assert list(map(texts, again)) == list(map(texts, kept))


def test_a_logit_of_zero_is_half_right():
    human, generated = torch.tensor([0.0, 1.0, 1.0]), torch.tensor([0.0, -1.0, 1.0])
    assert _accuracy([[human, generated]]) == [[1, 50, 2], [2, 100, 2], [3, 50, 2]]
