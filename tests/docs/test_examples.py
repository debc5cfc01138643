"""Runs every command and code example of the manual and of --help, at a small size."""

import importlib
import os
import re
import runpy
import shlex
import subprocess
import sys
import textwrap
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from fedbench.cli import app
from fedbench.data.loading import load
from fedbench.planning.grid import Grid
from fedbench.plugins import registry
from fedbench.results.merge import OUTCOME
from fedbench.running.execute import attempt
from fedbench.running.executors.local import Pool
from fedbench_datasets.synthetic import Synthetic
from helpers import invoke

ROOT = Path(__file__).parents[2]
LARGE_GRIDS = [ROOT / "leaderboards/README.md"]
PAGES = sorted(
    {ROOT / "README.md", ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/*.md"), *LARGE_GRIDS}
)
# Commands are indented. A fenced block with a title is a file of that name, for all pages.
BLOCK = re.compile(r"(?ms)^```(\w+)(?: title=\"(\S+)\")?\n(.*?)^```|\n\n((?:    [^\n]+\n)+)")
SETTING_UP = ("make ", "dask ", "pip install .", 'pip install ".', "git clone ", "cd ")
"""These need a clone or a cluster. The tests of installing and of clusters cover them."""


@pytest.fixture
def small(here, in_process, monkeypatch):
    """A grid takes two steps at one seed on two graphs, and a real graph is a generated one.

    An audit takes five steps, and no figure is painted.
    """
    parse, stand_in = Grid.parse, Synthetic(nodes=400, features=32, classes=3, density=0.15)

    def shrunk(**options):
        grid = parse(**options | {"rounds": 2, "local_steps": 1 + ("stragglers" in options)})
        return replace(grid, seeds=grid.seeds[:1], datasets=grid.datasets[:2])

    def loaded(dataset, sources):
        return load(stand_in if dataset.files() else dataset, sources)

    monkeypatch.setattr(Grid, "parse", shrunk)
    monkeypatch.setattr("fedbench.testing.federations.Grid", SimpleNamespace(parse=parse))
    monkeypatch.setattr("fedbench.planning.planner.load", loaded)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    monkeypatch.setattr("fedbench.label_issues.out_of_fold.MOST_CHECKS", 1)
    monkeypatch.syspath_prepend(here / "site")
    for path, text in files().items():
        (here / path).parent.mkdir(exist_ok=True)
        (here / path).write_text(text, encoding="utf-8")
    # The manual's spreadsheets show three nodes, which are too few to train on.
    with (here / "mygraph/nodes.csv").open("a") as nodes:
        for n in range(90):
            print(
                f"n{n},{('stays', 'leaves')[n % 2]},{('north', 'south')[n < 45]},{n},basic",
                file=nodes,
            )
    yield
    registry.installed.cache_clear()


def cut_down(monkeypatch):
    """For hundreds of runs: a method trains in one setting."""
    trained = {}

    def train(pool, jobs):
        for job in jobs:
            if job.row.method not in trained:
                trained[job.row.method] = attempt(job)
            record = trained[job.row.method]
            outcome = {k: v for k, v in vars(record.row).items() if k in OUTCOME}
            yield replace(record, row=replace(job.row, **outcome))

    monkeypatch.setattr(Pool, "__call__", train)


def files():
    blocks = (block for page in PAGES for block in BLOCK.findall(page.read_text(encoding="utf-8")))
    return {title: text for _, title, text, _ in blocks if title}


def run_line(line):
    if line.startswith("pip install -e "):
        offline = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--target", "site"]
        subprocess.run(
            [sys.executable, "-m", "pip", "install", *offline, line.split()[3]], check=True
        )
        importlib.invalidate_caches()
        registry.installed.cache_clear()
    elif line.startswith("sbatch "):
        run_line(shlex.split(line)[-1].replace("$SLURM_ARRAY_TASK_ID", "1"))
    elif not line.startswith(SETTING_UP):
        program, *words = shlex.split(line, comments=True)
        assert program == "fedbench", f"no test runs {line!r}"
        words = [
            str(path) for word in words for path in ("*" in word and Path().glob(word)) or [word]
        ]
        if words[0] in (
            "rehearse",
            "serve",
            "site",
            "submit",
        ):  # they are slow, and have tests of their own
            words.append("--help")
        if "--lite" in words:  # a board stores no rivals at this small size
            words[words.index("--methods") + 1] += ",best-simple"
        if "--cluster" in words:
            words.append("--dry-run")
        result = invoke("", *words)
        assert result.exit_code == 0, f"{line}\n{result.output}"


LONG = [*LARGE_GRIDS, ROOT / "docs/reproduction.md", ROOT / "docs/running.md"]
MARKED = [pytest.param(p, marks=[pytest.mark.thorough] * (p in LONG)) for p in PAGES]


@pytest.mark.parametrize("page", MARKED, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_a_pages_examples_run_in_order(page, small, monkeypatch):
    if page in LARGE_GRIDS:
        cut_down(monkeypatch)
    for language, title, text, commands in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            Path(title or "example.py").write_text(text, encoding="utf-8")
            runpy.run_path(title or "example.py")
        for line in textwrap.dedent(commands).replace("\\\n", " ").splitlines():
            if assignment := re.fullmatch(r"([A-Z]+)=(\S+)", line):
                monkeypatch.setenv(*assignment.groups())
            elif not line.startswith("#"):
                run_line(os.path.expandvars(line))


def test_every_command_has_an_example_that_runs(small):
    for name in ["", *(each.name for each in app.registered_commands)]:
        (example,) = re.findall(r"(?s)Example: (.*?)(?:\n\n|\Z)", invoke(f"{name} --help").stdout)
        assert name in example
        assert "\\[" not in invoke(f"{name} --help").stdout
        run_line(" ".join(example.split()))
