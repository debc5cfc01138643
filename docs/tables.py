"""Rewrites the manual's tables of results from the boards, for `make boards`.

A page asks for one with `<!-- table: NAME ARGUMENTS -->`, and it ends at `<!-- end -->`.
"""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from operator import attrgetter
from pathlib import Path
from statistics import fmean

from scipy.stats import kendalltau
from tabulate import tabulate

from fedbench import Method
from fedbench.applying.terms import unfit_for_saving, unfit_for_sites
from fedbench.federation.client import can_take_batches
from fedbench.federation.privacy import is_covered
from fedbench.planning.suitability import serves_new_nodes
from fedbench.planning.suites import Suite
from fedbench.plugins import registry
from fedbench.plugins.choice import choose
from fedbench.plugins.plugin import Kind
from fedbench.reports import phrases
from fedbench.reports.columns import Cell, Column, columns, contested, mean_ranks
from fedbench.reports.statistics import paired, ranks
from fedbench.reports.view import METRICS, View
from fedbench.results.record import Row
from fedbench.results.results_csv import read_csv

ROOT = Path(__file__).parents[1]
BOARDS = ROOT / "leaderboards"
PAGES = [
    ROOT / "README.md",
    ROOT / "docs/methods.md",
    ROOT / "docs/protocol.md",
    ROOT / "docs/reproduction.md",
    ROOT / "docs/ripple.md",
    ROOT / "docs/tasks.md",
    BOARDS / "README.md",
]
BLOCK = re.compile(r"(?s)(<!-- table: ([^\n]+) -->\n).*?(<!-- end -->)")
USUAL_CLIENTS = 10
RECIPE = "optimizer", "lr", "schedule", "features", "backbone"

Lines = Iterator[dict[str, str]]


@cache
def rows_of(board: str) -> list[Row]:
    """A method that the board holds in one variant only goes by its name."""
    path = BOARDS / board / "results.csv"
    rows = read_csv(path) if path.exists() else []
    variants = Counter(item.partition(":")[0] for item in {row.method for row in rows})
    names = (row.method.partition(":")[0] for row in rows)
    return [
        replace(row, method=name) if variants[name] == 1 else row
        for row, name in zip(rows, names, strict=True)
    ]


@cache
def published(paper: str) -> dict[tuple[str, str, int], dict[str, float]]:
    """By graph, noise and clients. AURA's tables state no client count, and stand beside 10."""
    scores: dict[tuple[str, str, int], dict[str, float]] = {}
    with (ROOT / f"docs/published/{paper}.csv").open(encoding="utf-8") as file:
        for line in csv.DictReader(file):
            setting = line["dataset"], line["noise"], int(line["clients"] or USUAL_CLIENTS)
            scores.setdefault(setting, {})[line["method"]] = float(line["score"])
    return scores


def compared(paper: str, boards: Sequence[str]) -> Iterator[tuple[Column, dict[str, float]]]:
    """Our settings that the paper has too, with the paper's methods only, and its scores."""
    for column in columns([row for board in boards for row in rows_of(board)], View()):
        row = column.example
        if theirs := published(paper).get((row.dataset, row.noise, row.clients)):
            yield replace(column, cells=[c for c in column.cells if c.method in theirs]), theirs


def place(column: Column) -> str:
    row = column.example
    if row.protocol == "personalized":
        return f"{row.dataset}, {row.clients} clients"
    clients = "" if row.clients == USUAL_CLIENTS else f", {row.clients} clients"
    overlap = ", overlapping clients" * (row.settings["partition"] == "overlap")
    return f"{row.dataset}, `{row.noise}`{clients}{overlap}"


def cells_of(column: Column) -> dict[str, Cell]:
    return {cell.method: cell for cell in column.cells}


def cells_by_place(board: str) -> dict[str, dict[str, Cell]]:
    return {place(column): cells_of(column) for column in columns(rows_of(board), View())}


def mean(cell: Cell | None, field: str = "score", form: str = ".1f") -> str:
    return phrases.number(cell.mean_of(attrgetter(field)), form).text if cell else ""


def gain(cell: Cell, over: Cell) -> str:
    return phrases.difference(paired(cell.scores, over.scores)).text


def index(*boards: str) -> Lines:
    for board in boards:
        suite = Suite.read(BOARDS / board, {})
        planned = len({run.place for grid in suite.grids for run in grid.runs()})
        stored = sum(row.status != "failed" for row in rows_of(board))
        yield {
            "Board": f"[`{board}`]({board}/{'leaderboard.md' if stored else 'suite.toml'})",
            "Subject": str(suite.heading.title),
            "Runs stored": f"{stored:,} of {planned:,}",
        }


def leaders(
    settings: Sequence[Column], best: int, also: Sequence[str]
) -> Iterator[tuple[str, dict[str, str]]]:
    """The `best` so many methods by mean rank and `also` these, each with its line's start."""
    for position, (method, places) in enumerate(mean_ranks(settings).items(), 1):
        if position <= best or method in also:
            name = str(phrases.name(cells_of(settings[0])[method]))
            yield method, {"#": str(position), "Method": name, "Mean rank": f"{fmean(places):.1f}"}


def headline(board: str, noises: str, best: str, *also: str) -> Lines:
    """The mean rank covers all ranked settings, whichever `noises` are shown."""
    settings = contested(columns(rows_of(board), View()))
    shown = [column for column in settings if column.example.noise in noises.split(",")]
    for method, line in leaders(settings, int(best), also):
        yield line | {place(column): str(phrases.score(column.cell(method))) for column in shown}


def standings(board: str, best: str, *also: str) -> Lines:
    """As `headline`, with a mean rank for each graph in place of the scores."""
    settings = contested(columns(rows_of(board), View()))
    by_graph = {
        graph: mean_ranks([column for column in settings if column.example.dataset == graph])
        for graph in sorted({column.example.dataset for column in settings})
    }
    for method, line in leaders(settings, int(best), also):
        yield line | {graph: f"{fmean(each[method]):.1f}" for graph, each in by_graph.items()}


def scores(paper: str, board: str, graph: str) -> Lines:
    settings = [each for each in compared(paper, [board]) if each[0].example.dataset == graph]
    for method in settings[0][1]:
        yield {"Method": f"`{method}`"} | {
            place(column): f"{phrases.score(column.cell(method))} ({theirs[method]:.1f})"
            for column, theirs in settings
        }
    if settings[0][0].example.protocol == "personalized":
        yield {"Method": "guessing"} | {
            place(column): mean(column.cell("fedavg"), "client_majority_score")
            for column, _ in settings
        }


def lead(method: str, metric: str, *boards: str) -> Lines:
    """Over the other methods of the paper that has the method's name. `own` is a graph's metric."""
    view = View() if metric == "own" else View(metric=metric)
    for column, theirs in compared(method, boards):
        (column,) = columns([r for c in column.cells for r in c.rows], view)
        cells = cells_of(column)
        own, best = cells.pop(method), max(cells.values(), key=lambda cell: cell.mean or 0)
        claimed = theirs[method] - max(score for name, score in theirs.items() if name != method)
        is_published = metric in ("own", column.example.metric)
        yield {
            "Setting": place(column),
            **({"Published lead": f"{claimed:+.1f}"} if is_published else {}),
            f"Here, {METRICS[metric]}" if view.metric else "Here": str(phrases.score(own)),
            "Rank": f"{column.ranks[method]:g} of {len(column.ranks)}" if column.ranks else "-",
            "vs `fedavg`": gain(own, cells["fedavg"]),
            "vs the best other": f"{gain(own, best)}, `{best.method}`",
        }


def variants(method: str, board: str) -> Lines:
    settings = cells_by_place(board)
    for item in sorted({row.method for row in rows_of(board)}):
        yield {"Item": f"`{item}`"} | {
            name: str(phrases.score(cells[item]))
            + ("" if item == method else f", {gain(cells[item], cells[method])}")
            for name, cells in settings.items()
        }


def tuning(board: str, untuned: str) -> Lines:
    defaults = cells_by_place(untuned)
    for setting, cells in cells_by_place(board).items():
        for method, cell in cells.items():
            yield {
                "Setting": setting,
                "Method": f"`{method}`",
                "Tuned": str(phrases.score(cell)),
                "vs its defaults": gain(cell, defaults[setting][method]),
                "vs tuned `fedavg`": "" if method == "fedavg" else gain(cell, cells["fedavg"]),
            }


def moves(usual: Column, other: Column) -> dict[str, tuple[float, float]]:
    """Each method's rank in both, among the methods that both rank."""
    methods = sorted(usual.ranks.keys() & other.ranks.keys())
    before, after = (ranks({m: -each.ranks[m] for m in methods}) for each in (usual, other))
    return {method: (before[method], after[method]) for method in methods}


def tau(usual: Column, other: Column) -> str:
    return f"{kendalltau(*zip(*moves(usual, other).values(), strict=True)).statistic:.2f}"


def selection(board: str) -> Lines:
    by_rule = (columns(rows_of(board), View(select=rule)) for rule in ("val", "clean_val", "last"))
    for usual, clean, last in zip(*by_rule, strict=True):
        if moved := moves(usual, last):
            mover = max(moved, key=lambda method: abs(moved[method][0] - moved[method][1]))
            yield {
                "Setting": place(usual),
                "Tau, clean validation": tau(usual, clean),
                "Tau, last round": tau(usual, last),
                "Largest move in rank": "`{}`, {:g} to {:g}".format(mover, *moved[mover]),
                "`fedavg`, selected and last": ", ".join(
                    f"{cells_of(each)['fedavg'].mean:.1f}" for each in (usual, last)
                ),
            }


def gains(method: str, board: str, graphs: str, *rivals: str) -> Lines:
    settings = columns(rows_of(board), View())
    for graph in graphs.split(","):
        for column in (each for each in settings if each.example.dataset == graph):
            cells = cells_of(column)
            yield {
                "Setting": place(column),
                **{f"`{name}`": mean(cells.get(name)) for name in ("fedavg", *rivals, method)},
                "vs `fedavg`": gain(cells[method], cells["fedavg"]),
                "Last": mean(cells[method], "score_last"),
            }


def abilities() -> Lines:
    """Methods that can do the same share a line."""
    groups = defaultdict(list)
    for name in sorted(registry.built_in(Kind.METHODS)):
        plugin = (method := choose(Method, name)).plugin
        can = {
            **{task.capitalize(): task in plugin.tasks for task in ("node", "link", "graph")},
            "Unseen nodes": serves_new_nodes(plugin),
            "Mini-batches": can_take_batches(plugin.client) and not plugin.uses_cut_edges(),
            "Privacy": is_covered(plugin.server),
            "`fit`": not unfit_for_saving(method),
            "`deploy`": not unfit_for_sites(method),
        }
        groups[tuple(can.items())].append(f"`{name}`")
    for line, names in sorted(groups.items(), reverse=True):
        yield {"Methods": ", ".join(names)} | {column: "yes" * can for column, can in line}


def recipes(board: str) -> Lines:
    """Best first, by the validation score that the labels as observed give."""
    groups = defaultdict(list)
    for row in rows_of(board):
        groups[tuple(row.all_settings[name] for name in RECIPE)].append(row)

    def validation(rows: Sequence[Row]) -> float:
        return fmean(row.val_score or 0 for row in rows)

    for recipe, rows in sorted(groups.items(), key=lambda group: -validation(group[1])):
        yield {f"`--{name}`": f"`{value}`" for name, value in zip(RECIPE, recipe, strict=True)} | {
            "Clean": f"{validation([row for row in rows if row.noise == 'none']):.2f}",
            "Noisy": f"{validation([row for row in rows if row.noise != 'none']):.2f}",
            "Mean": f"{validation(rows):.2f}",
        }


def beside_fedavg(noises: str, *boards: str) -> Lines:
    """FedAvg's score, and each method's distance from it at equal seeds, under `standard`."""
    rows = [
        row
        for row in {row.key: row for board in boards for row in rows_of(board)}.values()
        if row.noise in noises.split(",")
        and (row.protocol, row.settings["partition"]) == ("standard", "louvain")
    ]
    settings = {place(column): cells_of(column) for column in contested(columns(rows, View()))}
    yield {"Method": "`fedavg`"} | {name: mean(cells["fedavg"]) for name, cells in settings.items()}
    for method in sorted({row.method for row in rows} - {"fedavg"}):
        yield {"Method": f"`{method}`"} | {
            name: _distance(cells[method], cells["fedavg"])
            for name, cells in settings.items()
            if method in cells
        }


def _distance(cell: Cell, over: Cell) -> str:
    gaps = [score - over.scores[seed] for seed, score in cell.scores.items()]
    return f"{fmean(gaps):+.1f}" + " ¹" * (len(gaps) == 1)


TABLES: dict[str, Callable[..., Lines]] = {
    "abilities": abilities,
    "beside_fedavg": beside_fedavg,
    "gains": gains,
    "headline": headline,
    "index": index,
    "lead": lead,
    "recipes": recipes,
    "scores": scores,
    "selection": selection,
    "standings": standings,
    "tuning": tuning,
    "variants": variants,
}


def rewritten(page: Path) -> str:
    def block(found: re.Match[str]) -> str:
        name, *arguments = found[2].split()
        table = tabulate(list(TABLES[name](*arguments)), "keys", "github", disable_numparse=True)
        return f"{found[1]}\n{table}\n\n{found[3]}"

    return BLOCK.sub(block, page.read_text(encoding="utf-8"))


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(rewritten(page), encoding="utf-8")
