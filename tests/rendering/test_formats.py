import csv
import io
import json
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_runs import predictions, write_run
from made_up_texts import quick
from markdown_it import MarkdownIt
from rich.cells import cell_len

from dasbench import DasbenchError, check, compare, leaderboard, render
from dasbench.rendering.formats import page_of
from dasbench.rendering.latex import latex
from dasbench.rendering.markdown import markdown
from dasbench.rendering.page import Grid, Heading, Note, words
from dasbench.rendering.terminal import plain_text

NAMES = ["=1+1 | 50% <b>&amp;", "[red]*a*_b_ `c` $x$", r"\end{x} #1 ~^ --é α", "要約\x1b[2J\n:smile:"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")

    def marked(rows):
        return [replace(row, id=f"<i>|{row.id}&\x01") for row in rows]

    write_run(folder / "beam", marked(predictions(0.9, extra=6)), caveat="Made up: 100% so.")
    for seed, name in enumerate(NAMES):
        write_run(folder / str(seed), marked(predictions(0.4, seed)), label=name, capped=3, cut_sources=4)
    return folder


def parsed(text):
    """The text of each cell and paragraph, as an independent Markdown parser reads it."""
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    assert not {"html_block", "code_block", "bullet_list_open", "ordered_list_open"} & {one.type for one in tokens}
    inlines = [token.children for token in tokens if token.type == "inline"]
    assert {one.type for line in inlines for one in line} <= {"text", "strong_open", "strong_close"}
    return ["".join(one.content for one in line) for line in inlines]


@pytest.mark.parametrize("width", [60, 80, 100, 120])
def test_the_terminal_loses_no_figure_at_any_width(width, runs):
    page = page_of(leaderboard(runs, metrics="default"))
    text = plain_text(page, width)
    assert max(map(cell_len, text.splitlines())) <= width
    (grid,) = (part for part in page if isinstance(part, Grid))
    cells = [cell for section in grid.sections for column in section for cell in column.cells]
    assert all(cell.text in text and cell.interval in text for cell in cells)
    assert all(name in text for name in [*NAMES[:3], "human", "BLEU-1", "max_tokens", "Made up: 100% so."])
    assert "\x1b" not in text
    assert ":smile:" in text


@pytest.mark.parametrize(("width", "columns"), [(100, ["length", "trigrams", "ms/doc"]), (80, ["length", "ms/doc"])])
def test_by_default_the_terminal_has_one_table_and_three_lines_of_notes(width, columns, runs):
    board = leaderboard(runs)
    _, answer, table, notes = plain_text(page_of(board), width).split("\n\n")
    assert max(map(cell_len, f"{answer}\n{table}\n{notes}".splitlines())) <= width
    assert answer.startswith("beam leads on ROUGE-1")
    assert all(title in table for title in ("ROUGE-1", *columns)) and "delta" not in table
    assert len(notes.splitlines()) <= 3 and notes.split()[-3:] == ["leaderboard", "--metrics", "all"]
    lines = {line.split()[line.split()[0].isdigit()]: line for line in table.splitlines() if line.strip()}
    beam, human = (f"{one['len'].value:.1f}" for one in (board.tables[0].rows[0].metrics, board.tables[0].human))
    assert lines["beam"].index(beam) + len(beam) == lines["human"].index(human) + len(human)


def test_a_comparison_gives_lengths_as_they_are_and_verdicts_in_words(runs):
    comparison = compare(runs / "0", runs / "beam")
    base, beam = (one.scores.metrics["len"].value for one in (comparison.baseline, comparison.contenders[0].system))
    (line,) = (line for line in render(comparison).splitlines() if line.startswith("length"))
    assert f"+{beam - base:.2f}" in line and line.endswith("further from human")
    assert "open" not in render(comparison) and render(comparison, "markdown").count("| Measure") == 1


def test_names_and_ids_stay_text_in_markdown(runs):
    assert set(NAMES[:3]) <= set(parsed(render(leaderboard(runs), "markdown")))
    verdict = parsed(render(check(runs / "0", runs / "beam"), "markdown"))
    assert NAMES[0] in verdict[0]
    assert any("It fell most in: <i>|d0" in line for line in verdict)


@quick
@given(st.text("a1 _*[]()<>&|\\`#~!=+-.:/", min_size=1, max_size=12).map(str.strip).filter(bool))
def test_any_text_survives_markdown(text):
    page = [Heading(text), Grid([words("a", [text])], [[words("b", ["c"])]]), Note(text)]
    assert parsed(markdown(page)) == [text, "a", "b", text, "c", text]


def test_csv_holds_exact_numbers_and_no_formula(runs):
    board = leaderboard(runs)
    lines = {line["system"]: line for line in csv.DictReader(io.StringIO(render(board, "csv")))}
    assert set(lines) == {"beam", "human", f"'{NAMES[0]}", *NAMES[1:]}
    beam = json.loads(render(board, "json"))["tables"][0]["rows"][0]
    assert float(lines["beam"]["delta_len_low"]) == beam["metrics"]["delta_len"]["low"] < 0
    assert float(lines["human"]["len"]) == board.tables[0].human["len"].value


def test_junit_counts_the_failures_and_keeps_markup_as_text(runs):
    result = check(runs / "0", runs / "beam")
    (suite,) = ElementTree.fromstring(render(result, "junit"))
    failed = [case.get("name") for case in suite if case.find("failure") is not None]
    assert failed == [one.difference.name for one in result.findings if one.result == "regression"]
    assert (suite.get("name"), suite.get("tests"), suite.get("failures")) == (
        f"dasbench {NAMES[0]}",
        "17",
        str(len(failed)),
    )
    assert "<i>|d0" in suite.find("*/failure").get("message")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_with_no_package(runs, tmp_path):
    results = leaderboard(runs), leaderboard(runs, metrics="all"), compare(runs / "beam", runs)
    body = "".join(render(result, "latex") for result in results)
    (tmp_path / "a.tex").write_text(f"\\documentclass{{article}}\\begin{{document}}\n{body}\\end{{document}}")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    assert r"=1+1 \textbar{} 50\% \textless{}b\textgreater{}\&amp;" in body


def test_an_unknown_format_lists_the_known(runs):
    with pytest.raises(DasbenchError, match="Choose from: csv, json, latex, markdown, table"):
        render(leaderboard(runs), "junit")


def test_latex_has_the_signs_of_our_own_headings_and_of_ordinary_prose():
    text = latex([Heading("ρ by summary"), Note("“Don’t” – so")])
    assert r"$\rho$ by summary" in text and "U+" not in text


def test_a_narrow_comparison_drops_the_documents_needed_before_the_figures(runs):
    page = page_of(compare(runs / "0", runs / "1"))
    wide, narrow = (next(one for one in plain_text(page, n).splitlines() if "verdict" in one) for n in (100, 80))
    assert wide.split() == ["measure", "baseline", "system", "human", "difference", "verdict", "needs"]
    assert {"system", "human", "difference"} <= set(narrow.split()) and "needs" not in narrow
