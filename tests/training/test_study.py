import json
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="module")
def study():
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "results" / "domains")))


@pytest.mark.parametrize(
    ("differences", "expected"),
    [
        ([(1, 0.01), (2, 0.04)], "holds"),
        ([(1, 0.01), (2, 0.3)], "open"),
        ([(1, 0.01), (-1, 0.04)], "open"),
        ([(1, 0.01), (-1, 0.02)], "does not hold"),
    ],
)
def test_a_claim_needs_every_cell_and_falls_to_one(study, differences, expected):
    for sign in 1, -1:
        assert study.verdict([SimpleNamespace(value=sign * value, p=p) for value, p in differences], sign) == expected


@pytest.mark.slow
@pytest.mark.usefixtures("no_curves")
def test_the_study_runs_at_a_toy_size_and_resumes(study, domains, tiny_model, tiny_task, tmp_path, capsys):
    for name, folder in zip(study.DOMAINS, [tiny_task, *domains], strict=True):
        shutil.copytree(folder, tmp_path / "data" / name)
    sizes = "--steps 10 --max-source-tokens 24 --max-tokens 6 --limit 8 --train-limit 16 --seeds 2 --go-on"
    paths = {"data": tmp_path / "data", "init": tiny_model("bart").folder, "work": tmp_path / "work", "out": tmp_path}
    arguments = [*sizes.split(), *(f"--{name}={path}" for name, path in paths.items())]
    study.main(arguments)
    results = json.loads((tmp_path / "domains.json").read_text())
    assert [claim["cells"] for claim in results["claims"]] == [9, 12, 6, 6]
    for cell in (cell for cell in results["cells"] if cell["seed"] == 0):
        pair = "+".join(cell["pair"])
        rival = f"mixed {pair}" if cell["rival"] == "mixed" else f"single {cell['domain']}"
        ours, theirs = (results["scores"][name][cell["domain"]]["rouge1"] for name in (f"adversarial {pair}", rival))
        assert cell["value"] == pytest.approx(ours["value"] - theirs["value"], abs=1e-9)
    posts = [way["posts"] for way in results["together"] if way["posts"]]
    assert posts == posts[:1] * 4

    capsys.readouterr()
    study.main(arguments)
    assert "Training " not in capsys.readouterr().err.replace("Training documents", "")
    assert json.loads((tmp_path / "domains.json").read_text()) == results
