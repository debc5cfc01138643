import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fedbench.__main__ import skip_last_collection
from fedbench.cli import app
from helpers import SMALL_FLAGS, command, real_graph

ROOT = Path(__file__).parents[2]
STUCK = """
import pathlib, time
from fedbench import Client, Method

class StuckClient(Client):
    def setup(self):
        pathlib.Path("started").touch()
        time.sleep(120)

class Stuck(Method):
    client = StuckClient
"""


@pytest.mark.parametrize("words", [["--help"], ["run", "--help"], ["report", "--help"], ["list"]])
def test_help_and_list_import_no_heavy_library(words):
    result = command(*words, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0
    assert "typer" in imported
    assert not imported & {"torch", "numpy", "ot", "torch_geometric"}


def test_list_shows_parameters_citation_and_departures():
    text = CliRunner().invoke(app, ["list", "methods", "FedProx"]).stdout
    assert all(part in text for part in ("mu", "0.001, 0.01, 0.1", "MLSys 2020", "Deviations:\n- "))
    assert CliRunner().invoke(app, ["list", "fedprox"]).stdout == text
    assert "label-noise   Label noise\n" in CliRunner().invoke(app, ["list", "boards"]).stdout
    assert "Did you mean 'methods'" in CliRunner().invoke(app, ["list", "method"]).stderr


@pytest.mark.thorough
def test_the_main_job_on_cora(tmp_path):
    real_graph("cora")
    flags = ["--methods", "aura,fedavg", "--noise", "pair:0.2", "--seeds", "1", "--rounds", "15"]
    result = command("run", *flags, cwd=tmp_path)
    assert result.returncode == 0
    assert "## cora, noise pair:0.2, 10 clients" in result.stdout
    assert "left" in result.stderr
    lines = (tmp_path / "results" / "results.csv").read_text().splitlines()[1:]
    assert [float(line.split(",")[8]) > 60 for line in lines] == [True, True]


def test_a_failed_run_exits_with_one_and_shows_the_authors_line(tmp_path):
    (tmp_path / "mine.py").write_text(STUCK.replace("time.sleep(120)", "return 1 / 0"))
    result = command(
        "run", "--methods", "./mine.py:Stuck,fedavg", "--seeds", "1", *SMALL_FLAGS, cwd=tmp_path
    )
    assert result.returncode == 1
    assert "ZeroDivisionError: division by zero (mine.py, line 8: return 1 / 0)" in result.stderr
    assert "Traceback" not in result.stderr
    assert "mine.py:Stuck: of 1 seed, 1 failed" in result.stdout


def test_an_installed_copy_is_whole_and_shadows_nothing(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "build", "*.egg-info")
    )
    # Filling a board in a clone leaves its records there, and they are not to be shipped.
    (source / "leaderboards/ci/runs").mkdir(exist_ok=True)
    (source / "leaderboards/ci/runs/record.json").write_text("{}")
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--no-compile"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "--target", site, source], check=True
    )
    packages = {"fedbench": "fedbench"} | {
        n: f"fedbench_{n}" for n in ("methods", "datasets", "noise", "leaderboards")
    }
    assert {p.name for p in site.iterdir() if "dist-info" not in p.name} == {
        "bin",
        *packages.values(),
    }
    for folder, package in packages.items():
        files = [
            {p.relative_to(root) for p in root.rglob("*")}
            for root in (source / folder, site / package)
        ]
        assert {path for path in files[0] if "runs" not in path.parts} == files[1]


def test_the_last_collection_is_skipped_unless_triton_would_report_leaks(monkeypatch):
    frozen = []
    monkeypatch.setattr("gc.freeze", lambda: frozen.append(True))
    monkeypatch.setitem(sys.modules, "triton", object())
    skip_last_collection()
    assert not frozen
    monkeypatch.delitem(sys.modules, "triton")
    skip_last_collection()
    assert frozen
