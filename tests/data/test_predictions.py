import gzip
import json
from pathlib import Path

import pytest

from dasbench.data.predictions import read_aligned, read_predictions
from dasbench.errors import DasbenchError
from dasbench.records import Prediction

PUBLISHED = Path(__file__).parents[3] / "shared/data/published/pointer-generator-coverage.jsonl.gz"


@pytest.fixture
def write(tmp_path):
    def file(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return file


def test_a_runs_outputs_are_read_with_their_empty_ones(write):
    line = {"id": "a", "source": "s", "reference": ["r", "q"], "output": "", "ended": "end", "tokens": [1]}
    assert read_predictions(write("outputs.jsonl", json.dumps(line))) == [Prediction("a", "s", ("r", "q"), "")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", '{"summary": "r", "output": null}', "line 1: the output is null"),
        ("a.csv", "id,summary,output\n1,r,o\n1,q,p", "line 3: the id '1' is a duplicate.*line 2"),
        ("a.csv", "id,summary,output\n,r,o", "line 2: the id is empty"),
        ("a.csv", "reference,summary\nr,o", "--columns output="),
        ("a.csv", "summary,output\n", "no rows"),
    ],
)
def test_faults_are_refused(write, name, text, message):
    with pytest.raises(DasbenchError, match=message):
        read_predictions(write(name, text))


def test_content_ids_keep_repeats_and_depend_on_neither_order_nor_system(write):
    first = read_predictions(write("a.csv", "summary,prediction\nr,x\nr,y\nq,z"))
    turned = read_predictions(write("b.csv", "summary,prediction\nq,z\nr,y\nr,x"))
    other = read_predictions(write("c.csv", "summary,prediction\nq,k\nr,l\nr,m"))
    assert first == turned[::-1]
    assert len({one.id for one in first} & {one.id for one in other}) == 3


def test_only_line_feeds_end_aligned_lines(write):
    outputs = write("out.txt", "\ufeffone\u2028two\nthree\x85four\r\nfive\rsix\n\n")
    references = [write("r1.txt", "a\nb\nc\nd"), write("r2.txt", "e\n\ng\nh\n")]
    read = read_aligned(outputs, references, write("src.txt", "s\nt\n\nv\n"))
    assert [(one.source, one.references, one.output) for one in read] == [
        ("s", ("a", "e"), "one\u2028two"),
        ("t", ("b",), "three\x85four"),
        ("", ("c", "g"), "five\rsix"),
        ("v", ("d", "h"), ""),
    ]


def test_aligned_files_must_match(write):
    outputs = write("out.txt", "a\nb\n")
    with pytest.raises(DasbenchError, match=r"has 2 lines, but .*r.txt has 3"):
        read_aligned(outputs, [write("r.txt", "a\nb\nc\n")])
    with pytest.raises(DasbenchError, match="line 2: the reference is empty"):
        read_aligned(outputs, [write("r.txt", "a\n\n")])
    with pytest.raises(DasbenchError, match="named as a table"):
        read_aligned(outputs, [write("r.jsonl", '{"summary": "a"}\n{"summary": "b"}\n')])


@pytest.mark.skipif(not PUBLISHED.exists(), reason="needs the real data")
def test_published_outputs_are_read_as_json_reads_them():
    with gzip.open(PUBLISHED) as file:
        rows = [json.loads(line) for line in file]
    expected = [Prediction(str(r["id"]), None, (r["summary"].strip(),), r["output"].strip()) for r in rows]
    assert read_predictions(PUBLISHED) == expected
