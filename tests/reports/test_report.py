import csv
import io
import os
import shutil
import subprocess
from itertools import product

import pytest

import fedbench
from fedbench.reports.formats.latex import escape
from helpers import AWKWARD, BASE, board_of, cells_of, command, invoke, row_of, shifted

NOISE = ["none", "pair:0.2", "pair:0.5", "uniform:0.2", "uniform:0.5"]
GRAPHS = ["citeseer", "cora", "cs", "minesweeper", "physics", "pubmed"]


def paper(axis, values):
    """Sixteen methods, of which a higher number scores more."""
    return [
        row_of(
            f"m{m}",
            seed,
            50 + m + seed,
            dataset=d,
            metric="macro_f1" if d == "cs" else "accuracy",
            **{axis: value},
        )
        for m, d, value, seed in product(range(16), GRAPHS, values, range(3))
    ]


def test_a_bare_number_continues_an_item_in_a_filter_too(tmp_path):
    board = board_of(tmp_path, [row_of(noise=noise) for noise in NOISE])
    text = fedbench.report(board, noise="uniform:0.2,0.5,none", format="csv")
    kept = {row["noise"] for row in csv.DictReader(io.StringIO(text))}
    assert kept == {"uniform:0.2", "uniform:0.5", "none"}


def test_rankings_keep_protocols_apart_and_skip_lone_methods(tmp_path):
    rows = [row_of("a", noise="pair:0.4")]
    for noise, (protocol, gain) in product(NOISE[:2], {"robust": -1, "personalized": 1}.items()):
        setting = {"noise": noise, "protocol": protocol}
        rows += shifted("fedavg", [0], **setting) + shifted("a", [gain], **setting)
    text = fedbench.report(board_of(tmp_path, rows))
    assert text.index("Ranking, protocol personalized") < text.index("Ranking, protocol robust")
    lines = cells_of(text)[:6]
    assert [(line[0], line[-1]) for line in lines if line[1] == "a"] == [
        ("1", "+1.0"),
        ("2", "-1.0"),
    ]


def test_the_legend_explains_only_what_is_shown(tmp_path):
    alone = fedbench.report(board_of(tmp_path, BASE))
    both = fedbench.report(board_of(tmp_path, BASE + shifted("top", [9], marks=["oracle"])))
    assert ["Holm" in each and "Oracles" in each for each in (alone, both)] == [False, True]
    assert "star" not in alone


def test_grouped_columns_by_hand(tmp_path):
    noisy = {"noise": "pair:0.2"}
    rows = BASE + shifted("a", [2, 3, 2, 3, 2.5]) + shifted("b", [-1] * 2)
    rows += shifted("top", [9], marks=["oracle"]) + shifted("fedavg", [-5] * 5, **noisy)
    rows += [
        row_of("a", 0, None, status="failed", **noisy),
        row_of("b", 0, 66, status="diverged", **noisy),
    ]
    text = fedbench.report(board_of(tmp_path, rows), columns="dataset,noise")
    assert cells_of(text) == [
        ["", "cora", "", "", ""],
        ["Method", "none", "pair:0.2", "Mean rank", "vs fedavg"],
        ["fedavg", "_70.0 ± 1.6_", "_65.0 ± 1.6_", "2.00", ""],
        ["a", "**72.5 ± 2.0\\***", "failed", "-", "-"],
        ["b", "70.0 ± 1.4†", "**66.0†**", "-", "-"],
        ["top (oracle)", "79.0†", "not run", "-", "-"],
    ]
    assert "b at cora, pair:0.2: of 5 seeds, 1 diverged, 4 not run." in text


@pytest.mark.parametrize(
    ("axis", "values"), [("noise", NOISE), ("clients", [5, 10, 20])], ids=["AURA", "FedAux"]
)
def test_the_layouts_of_both_papers(tmp_path, axis, values):
    board, options = board_of(tmp_path, paper(axis, values[::-1])), {"columns": f"dataset,{axis}"}
    groups, names, best, *_ = csv.reader(
        io.StringIO(fedbench.report(board, format="csv", **options))
    )
    assert groups[1:-1] == [graph for graph in GRAPHS for _ in values]
    assert names[1:-1] == [v if axis == "noise" else f"{v} clients" for v in values] * 6
    assert best == ["m15", *["66.0 ± 1.0"] * (6 * len(values)), "1.00"]
    text = fedbench.report(board, **options)
    assert max(map(len, text.splitlines())) <= 100
    assert text.count("**66.0 ± 1.0**") == 6 * len(values)
    assert "Test macro-F1 on cs" in " ".join(text.split())
    latex = fedbench.report(board, format="latex", **options)
    assert rf"\multicolumn{{{len(values)}}}{{c}}{{Cora}}" in latex
    assert latex.count(r"\textbf{66.0") == latex.count(r"\underline{65.0") == 6 * len(values)


def test_any_setting_can_be_a_column_and_the_others_split_the_table(tmp_path):
    rows = [row_of(score=r + k, clients=k, settings={"rounds": r}) for r in (5, 20) for k in (2, 3)]
    text = fedbench.report(board_of(tmp_path, rows), columns="rounds")
    assert [line[1:3] for line in cells_of(text)] == [
        ["rounds 5", "rounds 20"],
        ["7.0", "22.0"],
        ["rounds 5", "rounds 20"],
        ["8.0", "23.0"],
    ]


@pytest.mark.parametrize(
    ("flags", "score"),
    [
        ("", 1),
        ("--select last", 2),
        ("--select clean-val", 3),
        ("--metric macro_f1", 4),
        ("--metric macro_f1 --select last", 5),
        ("--validation", 6),
        ("--validation --metric macro_f1", 7),
    ],
)
def test_other_rules_and_metrics(tmp_path, flags, score):
    names = "score score_last score_clean_val macro_f1 macro_f1_last val_score val_macro_f1"
    row = row_of(**{name: number for number, name in enumerate(names.split(), 1)})
    (_, line) = cells_of(invoke(f"report {board_of(tmp_path, [row])} {flags}").stdout)
    assert line[2] == f"{score}.0"
    assert "validation" not in flags or not {"1.0", "2.0", "3.0", "4.0", "5.0"} & set(line)


@pytest.fixture
def mixed(tmp_path):
    methods = {"fedavg": {}, "fedprox": {"mu": 0.01}, "fedprox:mu=0.1": {"mu": 0.1}}
    rows = [
        row_of(
            m, seed, 60 + n, noise=noise, clients=k, parameters={"method": methods[m], "noise": {}}
        )
        for (n, m), noise, k, seed in product(
            enumerate(methods), ["none", "pair:0.2", "pair:0.2:clients=0.5"], [5, 10], range(2)
        )
    ]
    return board_of(tmp_path, rows)


@pytest.mark.parametrize(
    ("flag", "given", "kept"),
    [
        ("methods", "FedProx", {"fedprox"}),
        ("methods", "fedprox:mu=1e-2,fed-avg", {"fedprox", "fedavg"}),
        ("methods", "fedprox:0.10", {"fedprox:mu=0.1"}),
        ("noise", "pair:0.20,0", {"none", "pair:0.2"}),
        ("clients", "5", {"5"}),
        ("seeds", "1", {"0"}),
    ],
)
def test_filters(mixed, flag, given, kept):
    rows = csv.DictReader(
        io.StringIO(invoke(f"report {mixed} --format csv --{flag} {given}").stdout)
    )
    assert {row.get(flag) or row[flag[:-1]] for row in rows} == kept


def test_another_baseline(mixed):
    text = invoke(f"report {mixed} --baseline fedprox:0.1 --noise none --clients 5").stdout
    assert [line[3] for line in cells_of(text)] == [
        "vs fedprox:mu=0.1",
        "",
        "-1.0",
        "-2.0",
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--methods aura", "no run has the method 'aura'"),
        ("--rounds 7", "no run has the rounds '7'"),
        ("--baseline local", "no run has the method 'local'"),
        ("--columns nosie", "Did you mean 'noise'?"),
        ("--format pdf", "unknown format"),
        ("--select best", "unknown selection rule"),
        ("--validation --select last", "Leave out --select"),
        ("--metric auroc", "Run some with --metric auroc first"),
        ("--by client", "needs local and another method"),
        ("--out {}/results.csv", "is a source of this report"),
        ("--out {}/results.csv/x.md", "cannot write"),
        ("{}/none", "there is no file or folder"),
        ("--figures {} --logged loss", "needs the runs' records"),
    ],
)
def test_bad_input(mixed, flags, message):
    result = invoke(f"report {mixed} {flags.format(mixed)}")
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_by_client(tmp_path):
    def row(method, seed, *scores):
        clients = dict(zip("abcd", scores, strict=True))
        return row_of(method, seed, client_scores=clients, settings={"partition": "given"})

    rows = [row("local", seed, 50, 50, 50, None) for seed in range(3)]
    rows += [row("fedavg", seed, 60 + seed, 40 + seed, 40 + 10 * seed, None) for seed in range(3)]
    text = fedbench.report(board_of(tmp_path, rows), by="client", methods="fedavg")
    assert [line[3:] for line in cells_of(text)[1:]] == [
        ["+11.0 [+8.5, +13.5]", "pays"],
        ["-9.0 [-11.5, -6.5]", "costs"],
        ["+0.0 [-24.8, +24.8]", "unclear"],
        ["", "no score"],
    ]


def test_report_loads_no_torch(mixed):
    result = command(
        "report", mixed, "--columns", "noise", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert ("numpy" in imported, {"torch", "matplotlib"} & imported) == (True, set())


def test_names_stay_text_in_a_table_as_csv(tmp_path):
    board = board_of(tmp_path, [row_of(name, score=90 - n) for n, name in enumerate(AWKWARD)])
    _, *lines = csv.reader(io.StringIO(fedbench.report(board, format="csv", columns="dataset")))
    assert [line[0] for line in lines] == [name.replace("=1", "'=1") for name in AWKWARD]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_within_the_page_and_names_stay_text(tmp_path):
    named = [row_of(name, dataset=other) for name in AWKWARD for other in AWKWARD[:3]]
    tables = [
        fedbench.report(board_of(tmp_path / "a", paper("noise", NOISE)), format="latex"),
        fedbench.report(board_of(tmp_path / "b", named), format="latex", columns="dataset,noise"),
        invoke("inspect --datasets synthetic --clients 50 --format latex").stdout,
        "\n\n".join(escape(f"{chr(code)}x") for code in [*range(0x500), *range(0x2000, 0x2200)]),
    ]
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "t.tex").write_text("\n".join([preamble, *tables, r"\end{document}"]), "utf-8")
    flags = ["-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape"]
    result = subprocess.run(
        ["pdflatex", *flags, "t.tex"], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout
    assert "Missing character" not in (tmp_path / "t.log").read_text("latin-1")
    assert "Overfull" not in result.stdout
    assert "Float too large" not in result.stdout
    for expected in (
        r"a{\textbar}b",
        r"50\%\_x",
        r"\ensuremath{<}script",
        r"\'e \ensuremath{\lambda} {[}U+56FE{]}",
    ):
        assert expected in tables[1]


@pytest.mark.parametrize(
    ("model", "own", "said"),
    [
        ("global", 80, "class scores 25.0. "),
        (
            "personal",
            80,
            "class scores 25.0, and guessing each client's own commonest class scores 80.0. ",
        ),
        ("personal", None, "class scores 25.0. "),
    ],
)
def test_personal_models_stand_beside_their_clients_commonest_classes(tmp_path, model, own, said):
    row = row_of(scored_model=model, majority_score=25, client_majority_score=own)
    assert said in " ".join(fedbench.report(board_of(tmp_path, [row])).split())


def test_a_layout_marks_personal_models_among_global_ones(tmp_path):
    rows = [row_of(scored_model="global"), row_of("local", scored_model="personal")]
    text = fedbench.report(board_of(tmp_path, rows), format="latex")
    assert ("local (personal)" in text, "fedavg (personal)" in text) == (True, False)
