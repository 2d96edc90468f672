"""A wheel and a git URL, each installed in a clean environment outside the checkout."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FIVE = "greedy,beam,beam-rules,das-single,das-retrain"
pytestmark = pytest.mark.slow


def call(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", f"git+{ROOT.as_uri()}", cwd=folder)
    return next(folder.glob("*.whl"))


def test_the_wheel_has_one_top_level_package_and_its_types(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"dasbench"}
    assert {"dasbench/py.typed", "dasbench/__init__.pyi", "dasbench/tasks/sample_data/test.jsonl"} <= set(names)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_a_clean_install_runs_the_demo(origin, wheel, tmp_path):
    call(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    package = wheel if origin == "wheel" else f"git+{ROOT.as_uri()}"
    call(tmp_path / "env/bin/pip", "install", "--quiet", "-c", ROOT / "constraints.txt", package, cwd=tmp_path)
    program = tmp_path / "env/bin/dasbench"
    runs = json.loads(call(program, "run", "--decoder", FIVE, "--task", "sample", "--json", cwd=tmp_path))
    assert [(run["decoder"], run["n"]) for run in runs] == [(name, 24) for name in FIVE.split(",")]
    call(program, "report", "runs", cwd=tmp_path)
    assert "das-retrain" in (tmp_path / "report.html").read_text(encoding="utf-8")
