import gzip
import json
import zipfile
from pathlib import Path

import pytest
from hub_stand_in import cnndm_files

from dasbench.data.corpus import open_corpus
from dasbench.errors import DasbenchError
from dasbench.plugins.task import TASKS
from dasbench.records import Example

REAL = Path(__file__).parents[3] / "shared/data"
needs_real_data = pytest.mark.skipif(not REAL.exists(), reason="needs the real data")


def pairs(selection):
    return {(example.source, *example.references) for example in selection.examples}


def test_sample_is_clean_and_says_what_it_is():
    corpus = open_corpus("sample")
    test = corpus.evaluation()
    parts = [corpus.training(1000, test), corpus.evaluation("validation"), test]
    assert [(len(part.examples), part.notes) for part in parts] == [(48, ()), (8, ()), (24, ())]
    assert "model-written" in corpus.task.caveat


def test_cnndm_finds_its_version_in_its_own_download(tmp_path):
    examples = [Example("a", "A ferry sank today.", ("Ferry sinks .",))]
    for name, content in cnndm_files({"test": examples}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    selection = open_corpus("cnndm", data=tmp_path).evaluation()
    assert list(selection.examples) == examples
    assert "the published one 11,490" in selection.notes[0]


def test_tldr_keeps_what_only_looks_like_its_scaffold():
    clean = TASKS.load("tldr")().clean_source
    assert clean("SUBREDDIT: r/a\n\nTITLE: Keys\n\nPOST: See\nPOST: x TL;DR: y\n\nTL;DR:") == (
        "Keys\nSee\nPOST: x TL;DR: y"
    )
    assert clean("TITLE: Keys. TL;DR:") == "TITLE: Keys. TL;DR:"


def test_wikihow_reads_its_csv_and_counts_the_incomplete_rows(tmp_path):
    (tmp_path / "wikihowSep.csv").write_text("another,layout\n")
    (tmp_path / "wikihowAll.csv").write_text(
        'headline,title,text\n"\nBoil it.,\nPour it.",Tea," Fill the pot, then heat.\n,\nUse a cup."\n'
        'Wait.,Rest,\n,Nap,Lie down.\n"Sit."\n'
    )
    selection = open_corpus("wikihow", data=tmp_path).evaluation("all")
    assert pairs(selection) == {("Fill the pot, then heat.\n\nUse a cup.", "Boil it.\nPour it.")}
    assert "left out: 3 (wikihowAll.csv:7" in selection.notes[0]


def test_titlegen_reads_abstracts_and_titles(tmp_path):
    (tmp_path / "test.csv").write_text("Title,Abstract\nOn ferries,We study ferries.\n")
    assert pairs(open_corpus("titlegen", data=tmp_path).evaluation()) == {("We study ferries.", "On ferries")}


@pytest.mark.parametrize("task", ["wikihow", "titlegen", "files"])
def test_a_task_with_no_download_asks_for_data(task):
    with pytest.raises(DasbenchError, match="Pass --data"):
        open_corpus(task)


def test_webis_draws_disjoint_splits_once_whatever_the_row_order(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DASBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(TASKS.load("tldr-webis"), "drawn_sizes", (100, 5, 5))
    posts = [
        {"id": f"{word}{n}", "content": f"{word} {n}", "summary": "gist", "body": f"{word} {n} tl;dr gist"}
        for n in range(400)
        for word in ("post", "POST")
    ]

    def splits(name, rows):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("corpus-webis-tldr-17.json", "\n".join(map(json.dumps, rows)))
        corpus = open_corpus("tldr-webis", data=tmp_path / name)
        return [pairs(corpus.evaluation(split)) for split in ("train", "validation", "test")]

    drawn = splits("a.zip", posts)
    assert capsys.readouterr().err.count("Drawing") == 1
    assert [len(split) for split in drawn] == [100, 5, 5]
    sources = {source.lower() for split in drawn for source, _ in split}
    assert len(sources) == 110 and sources < {post["content"] for post in posts}
    assert splits("b.zip", posts[::-1]) == drawn


@needs_real_data
@pytest.mark.parametrize("task", ["cnndm", "tldr", "titlegen"])
def test_real_splits_are_read_as_json_reads_them(task):
    with gzip.open(REAL / task / "test.jsonl.gz") as file:
        rows = [json.loads(line) for line in file]
    expected = {Example(row["id"], row["source"].strip(), (row["summary"].strip(),)) for row in rows}
    assert set(open_corpus(task, data=REAL / task).evaluation().examples) == expected


@needs_real_data
@pytest.mark.parametrize(
    ("task", "data", "total"),
    [("wikihow", "wikihow", 3900), ("cnndm", "raw/stories", 5), ("cnndm", "raw/cnndm-export.csv", 20)],
)
def test_real_files_load_whole(task, data, total):
    assert open_corpus(task, data=REAL / data).evaluation("all", limit=1).total == total
