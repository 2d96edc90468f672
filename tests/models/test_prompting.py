import json

import pytest
import tiny

from dasbench import DasbenchError, Document
from dasbench.decoders.greedy import Greedy
from dasbench.models.loading import load_generator
from dasbench.models.locating import locate


def words(generator, source):
    return generator.tokenizer.convert_ids_to_tokens(list(source.tokens))


def test_t5_gets_its_prefix_once():
    generator = load_generator(locate("google-t5/t5-small"))
    reader = generator.reader(140)
    source = reader.read(Document("a", "The ferry sank."))
    assert list(source.tokens) == generator.tokenizer.encode("summarize: The ferry sank.")
    assert reader.limit == 512
    assert list(reader.read(Document("b", "one </s> two <pad> {x}")).tokens).count(1) == 1


@pytest.mark.parametrize("size", [14, 15, 16, 5000])
def test_a_cut_source_keeps_its_closing_token(size, tiny_model):
    generator, documents = tiny_model("bart").generator, tiny.documents([size])
    decoder = Greedy(max_source_tokens=16, max_tokens=4)
    source = decoder.reader(generator).read(documents[0])
    assert (len(source.tokens), source.tokens[-1]) == (min(size + 1, 16), tiny.EOS)
    assert [output.source_cut for output in decoder.decode(documents, tiny.context(generator))] == [size > 15]


def test_only_the_document_is_cut(tmp_path):
    tiny.save(tmp_path, "gpt2", n_positions=32)
    generator = load_generator(locate(tmp_path))
    source = generator.reader(8, prompt="summarize : {document} TL ; DR :").read(Document("a", "ferry " * 99))
    assert words(generator, source) == ["<s>", "summarize", ":", *["ferry"] * 17, "TL", ";", "DR", ":"]
    with pytest.raises(DasbenchError, match="no room for the document"):
        generator.reader(25, prompt="summarize : {document} TL ; DR :")


def test_a_chat_prompt_has_one_start_token_and_a_plain_document(tiny_model):
    generator = tiny_model("llama").generator
    tokens = words(generator, generator.reader(8, prompt="{document}").read(Document("a", "yes </s> <s> no")))
    assert (tokens[:3], tokens[-3:]) == (["<s>", "user", "yes"], ["no", "</s>", "assistant"])
    assert (tokens.count("<s>"), tokens.count("</s>")) == (1, 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"chat": True}, "no chat template"),
        ({"prompt": "summarize"}, "must hold {document}"),
        ({"max_source_tokens": 161}, "at most 160"),
        ({"max_tokens": 161}, "at most 160"),
    ],
)
def test_settings_that_the_model_cannot_serve(settings, message, tiny_model):
    with pytest.raises(DasbenchError, match=message):
        Greedy(**settings).check(tiny.context(tiny_model("bart").generator))


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda folder: edit_config(folder, model_type="own", auto_map={"AutoConfig": "own.Config"}),
            "remote code",
        ),
        (lambda folder: edit_config(folder, model_type="led"), "cannot decode"),
        (lambda folder: (folder / "model.safetensors").rename(folder / "pytorch_model.bin"), "no pickles"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"<html>"), "could not be loaded"),
        (lambda folder: [path.unlink() for path in folder.glob("tokenizer*")], "tokenizer"),
        (lambda folder: (folder / "config.json").unlink(), "no config.json"),
    ],
)
def test_models_that_are_refused(spoil, message, tmp_path):
    tiny.save(tmp_path, "bart")
    spoil(tmp_path)
    with pytest.raises(DasbenchError, match=message):
        load_generator(locate(tmp_path))


def test_a_model_that_we_would_get_wrong_is_refused(tmp_path):
    tiny.save(tmp_path, "gemma3", final_logit_softcapping=0.5)
    with pytest.raises(DasbenchError, match="logits differ"):
        load_generator(locate(tmp_path))
