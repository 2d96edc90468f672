import json
import random
from types import SimpleNamespace

import pytest

import dasbench

WORDS = [f"zq{letter}{other}" for letter in "abcdefgh" for other in "klmnop"]
MARKUP = '</script><img src="x" onerror="document.title=1"> | 5% =1+1 $\\x$ <!--'
DOCUMENTS = 130


def _text(rng, words):
    return " ".join(rng.choices(WORDS, k=words))


@pytest.fixture(scope="session")
def made_up(tmp_path_factory):
    """Three files of outputs. Every word and id of a document holds `zq`, and `_loop…` is a name full of markup."""
    folder, rng = tmp_path_factory.mktemp("systems"), random.Random(0)
    documents = [
        {
            "id": f"zq-{number:03}",
            "source": _text(rng, rng.randint(20, 90)),
            "reference": _text(rng, rng.randint(4, 14)),
        }
        for number in range(DOCUMENTS)
    ]
    documents[3] |= {"id": f"zq {MARKUP}", "source": f"😀 zqlead zqand zqthen {MARKUP} zqend", "reference": "zqé Паром"}
    documents[120]["source"] += " zqneedle  in\nhay"
    writers = {
        "lead": lambda row: " ".join(row["source"].split()[:8]),
        "echo": lambda row: " ".join(row["reference"].split()[: rng.randint(0, 9)]),
        "_loop <b>|5%$x$": lambda row: f"😀 zqnew {' '.join(row['source'].split()[1:4] * 2)}",
    }
    rows = {name: [row | {"output": write(row)} for row in documents] for name, write in writers.items()}
    for name, lines in rows.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return SimpleNamespace(rows=rows, paths=[folder / f"{name}.jsonl" for name in rows], markup=MARKUP)


@pytest.fixture(scope="session")
def written(made_up, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DASBENCH_CACHE", str(folder / "cache"))
        options = {"title": MARKUP, "metrics": "rouge1,delta_len", "figures": "none"}
        return dasbench.report(made_up.paths, folder / "page.html", **options)
