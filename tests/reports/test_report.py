import base64
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from made_up_runs import predictions, write_file

import dasbench
from dasbench import DasbenchError
from dasbench.reports.score_charts import forest
from dasbench.reports.sections import paths_named, section_of

COMMAND = """
import sys
from dasbench.cli.app import main
try:
    main()
finally:
    assert "torch" not in sys.modules
"""


def test_no_text_leaks_no_word_or_id_and_needs_no_torch(made_up, tmp_path):
    assert "zq" in " ".join(dasbench.score(made_up.paths[0]).notes)
    flags = ["--no-text", "--figures", "svg", "--metrics", "rouge1", "--out", tmp_path / "open.html"]
    done = subprocess.run([sys.executable, "-c", COMMAND, "report", *made_up.paths[:2], *flags], capture_output=True)
    assert (done.returncode, done.stdout.decode().strip()) == (0, str(tmp_path / "open.html")), done.stderr

    page, packed = (tmp_path / "open.html").read_text(), r"base64,([^\"]+)|sha256-[^']+"
    figures = sorted((tmp_path / "open-figures").iterdir())
    assert [path.stem for path in figures] == [
        "differences",
        "distributions",
        "repetition",
        "source-length",
        "vocabulary",
    ]
    pictures = [base64.b64decode(found).decode() for found in re.findall(packed, page)]
    for content in (re.sub(packed, "", page), *pictures, *(path.read_text() for path in figures)):
        assert "zq" not in content and str(made_up.paths[0].parent) not in content
    assert 'type="application/gzip"' not in page and "Unicode tokenizer in 1 document," in page


def test_the_baseline_is_a_name_or_a_path_or_else_the_first(written, made_up):
    (table,) = written.leaderboard.tables
    assert paths_named("echo", [table]) == paths_named(made_up.paths[1], [table]) == [made_up.paths[1]]
    for chosen, name in ([], "lead"), (made_up.paths[1:2], "echo"):
        assert section_of(table, chosen, text=False).baseline.name == name


def test_runs_bring_their_cost_and_unfinished_or_textless_ones_are_named(options, tmp_path, monkeypatch):
    monkeypatch.setattr("dasbench.reports.charts.Chart.panel_svg", lambda *_: b"")
    monkeypatch.setattr("dasbench.reports.charts.Chart.file", lambda *_: b"")
    greedy, beam = dasbench.run("greedy,beam", **options)
    torn = shutil.copytree(greedy.folder, options["out"] / "torn")
    greedy.record.model_copy(update={"finished": False, "label": "half"}).save(torn)
    (greedy.folder / "outputs.jsonl").unlink()
    made = dasbench.report([greedy, beam, torn], tmp_path / "runs.html", text=False, figures="none")
    page = made.page.read_text()
    assert "not ranked: half (12 of 12 documents, in torn)" in page
    assert "greedy max_tokens=12 has scores and no texts" in page
    assert "Each system minus beam" in page and "Quality against cost" in page
    assert "Beam search on the generator" in page and "float32. python 3." in page
    assert str(options["task"].parent) not in page and str(options["model"].parent) not in page


@pytest.mark.parametrize("with_references", [[], [0]])
def test_systems_without_references_are_reported(with_references, tmp_path):
    rows = [predictions(kept, n=24) for kept in (0.3, 0.8)]
    rows = [
        some if at in with_references else [replace(one, references=()) for one in some] for at, some in enumerate(rows)
    ]
    score = dasbench.Scorer().score
    runs = [
        dasbench.System(f"s{at}", f"s{at}", tmp_path / str(at), score(one), None, one.copy)
        for at, one in enumerate(rows)
    ]
    page = dasbench.report(runs[::-1], tmp_path / "r.html", figures="none", metrics="len,unsourced").page.read_text()
    assert "Paired differences" in page and "Word frequency" in page
    assert ("human</" in page) == bool(with_references)


def test_other_documents_get_a_section_of_their_own_even_one_empty_output_without_a_source(tmp_path):
    for name in ("a", "b"):
        (tmp_path / f"{name}.jsonl").write_text(json.dumps({"reference": f"{name} b c d", "output": ""}))
    made = dasbench.report([tmp_path / "a.jsonl", tmp_path / "b.jsonl"], tmp_path / "r.html", figures="none")
    assert made.page.read_text().count("Sources are missing") == len(made.leaderboard.tables) == 2


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("outputs.jsonl", {}, "must name an HTML file"),
        ("mine.html", {}, "is not a report"),
        ("new.html", {"figures": "png"}, "Unknown figure format"),
        ("new.html", {"baseline": "laed"}, "Did you mean 'lead'"),
    ],
)
def test_mistakes_write_nothing(name, options, message, made_up, tmp_path):
    (tmp_path / "mine.html").write_text("<p>Mine")
    with pytest.raises(DasbenchError, match=message):
        dasbench.report(made_up.paths[:1], tmp_path / name, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["<p>Mine"]


def test_no_figure_of_an_earlier_report_stays_and_the_users_files_do(tmp_path):
    outputs = write_file(tmp_path / "a.jsonl", predictions(n=4), sources=False)
    drawn = dasbench.report(outputs, tmp_path / "r.html", figures="pdf,svg").figures
    own = tmp_path / "r-figures" / "own.pdf"
    own.write_bytes(b"%PDF-1.4")
    dasbench.report(outputs, tmp_path / "r.html", figures="none")
    assert drawn and list(own.parent.iterdir()) == [own]


def test_the_saved_differences_say_where_they_are_distances_to_the_humans(written):
    (table,) = written.leaderboard.tables
    chart = forest(table, table.baseline, {})
    assert "the change in the distance to the human summaries" in chart.reference
