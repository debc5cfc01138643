"""Rewrites the manual's tables of results from the boards, for `make boards`.

A page asks for one with `<!-- table: NAME ARGUMENTS -->`, and it ends at `<!-- end -->`.
"""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

from tabulate import tabulate

from fedbench import Method
from fedbench.planning.capabilities import Command, unsupported
from fedbench.planning.settings import Settings
from fedbench.planning.suites import Suite
from fedbench.plugins import registry
from fedbench.plugins.plugin import Kind
from fedbench.plugins.resolved import choose
from fedbench.reports import formatting
from fedbench.reports.best_simple import with_best_simple
from fedbench.reports.columns import Cell, Column, columns, contested
from fedbench.reports.statistics import Estimate, paired
from fedbench.reports.tables.ranking import ranking_tables
from fedbench.reports.view import View
from fedbench.results.record import Row
from fedbench.results.results_csv import read_csv
from fedbench.simple_baselines import BEST_SIMPLE
from fedbench.text import read_toml

ROOT = Path(__file__).parents[1]
BOARDS, STUDIES = ROOT / "leaderboards", ROOT / "studies"
PAGES = [
    ROOT / "README.md",
    ROOT / "docs/protocol.md",
    ROOT / "docs/reproduction.md",
    ROOT / "docs/ripple.md",
    ROOT / "docs/tasks.md",
    BOARDS / "README.md",
]
BLOCK = re.compile(r"(?s)(<!-- table: ([^\n]+) -->\n).*?(<!-- end -->)")
USUAL_CLIENTS, SEEDS_FOR_A_VERDICT = 10, 3
RECIPE = "optimizer", "lr", "schedule", "clip", "features", "backbone"

Lines = Iterator[dict[str, str]]


@cache
def rows_of(board: str) -> list[Row]:
    return read_csv((BOARDS if (BOARDS / board).exists() else STUDIES) / board / "results.csv")


@cache
def published(paper: str) -> dict[tuple[str, str, int], dict[str, float]]:
    """By graph, noise and clients. AURA's tables state no client count, and stand beside 10."""
    scores: dict[tuple[str, str, int], dict[str, float]] = {}
    with (ROOT / f"docs/published/{paper}.csv").open(encoding="utf-8") as file:
        for line in csv.DictReader(file):
            setting = line["dataset"], line["noise"], int(line["clients"] or USUAL_CLIENTS)
            scores.setdefault(setting, {})[line["method"]] = float(line["score"])
    return scores


def cells_of(column: Column) -> dict[str, Cell]:
    return {cell.method: cell for cell in column.cells}


def index(*boards: str) -> Lines:
    for board in boards:
        rows = rows_of(board)
        yield {
            "Board": f"[`{board}`]({board}/leaderboard.md)",
            "Subject": str(Suite.read(BOARDS / board, {}).heading.title),
            "Protocol": ", ".join(sorted({f"`{row.protocol}`" for row in rows})),
            "Runs": f"{len(rows):,}",
        }


def headline(board: str, best: str, *also: str) -> Lines:
    """The `best` so many of the ranking, and `also` these."""
    (table, *_) = ranking_tables(columns(with_best_simple(rows_of(board)), View()))
    for place, line in enumerate(table.lines, 1):
        if place <= int(best) or line[1].method in also:
            yield {header: str(text) for (header,), text in zip(table.headers, line, strict=True)}


def verdicts(method: str) -> Lines:
    """On the claims of the paper that has the method's name."""
    claims = read_toml(ROOT / "docs/published/claims.toml")
    papers = published(method)
    for claim in claims[method]:
        rivals = {claim["over"]} if "over" in claim else set(next(iter(papers.values()))) - {method}
        settings = settings_of(claim, f"{method}-paper", rivals)
        runs = {m: [row for c in settings for row in cells_of(c)[m].rows] for m in sorted(rivals)}
        rival = strongest(runs)
        places = [(c.example.dataset, c.example.noise, c.example.clients) for c in settings]
        theirs = [papers[each] for each in places if rivals <= papers.get(each, {}).keys()]
        leads = [each[method] - max(each[name] for name in rivals) for each in theirs]
        claimed = claim.get("published") or (fmean(leads) if len(leads) == len(places) else None)
        found = lead(method, rival, settings)
        yield {
            "Claim": claim["claim"],
            "Published": "" if claimed is None else f"{claimed:+.1f}",
            "Here": formatting.difference(found).text,
            "Over": f"`{rival}`",
            "Verdict": verdict(found, claimed),
        }


def settings_of(claim: dict[str, Any], board: str, rivals: set[str]) -> list[Column]:
    """The ranked ones that the claim is about, and that hold its rivals."""
    keys = claim.keys() & {"dataset", "noise", "clients"}
    rows = [row for row in rows_of(board) if all(getattr(row, k) in claim[k] for k in keys)]
    settings = contested(columns(rows, View(metric=claim.get("metric"))))
    return [column for column in settings if rivals <= cells_of(column).keys()]


def strongest(runs: dict[str, list[Row]]) -> str:
    """Return the method with the best validation score, over the runs that all methods have."""
    shared = set.intersection(*({(r.setting, r.seed) for r in rows} for rows in runs.values()))
    fair = {name: [r for r in rows if (r.setting, r.seed) in shared] for name, rows in runs.items()}
    return max(fair, key=lambda name: validation(fair[name]))


def validation(rows: Sequence[Row]) -> float:
    return fmean(row.val_score or 0 for row in rows)


def lead(method: str, rival: str, settings: Sequence[Column]) -> Estimate | None:
    """Each seed that all the settings have gives one pair: the two methods' means over them."""
    both = [[cells_of(column)[name].scores for column in settings] for name in (method, rival)]
    seeds = set.intersection(*(set(scores) for each in both for scores in each))
    return paired(*({s: fmean(scores[s] for scores in each) for s in seeds} for each in both))


def verdict(found: Estimate | None, claimed: float | None) -> str:
    if found is None or found.interval is None or found.count < SEEDS_FOR_A_VERDICT:
        return "too few seeds"
    low, high = found.interval
    falls_short = high < max(claimed or 0, 0)
    if low > 0:
        return "holds, but is smaller" if falls_short else "holds"
    return "did not reproduce" if falls_short else "not shown"


def over_best_simple(method: str, board: str, graphs: str, noises: str) -> Lines:
    """Yield, by graph and noise, the method's score and its lead over `best-simple`."""
    scores = _mean_scores(with_best_simple(rows_of(board)))
    leads = defaultdict(list)
    for graph in graphs.split(","):
        line = {"Graph": f"`{graph}`"}
        for noise in noises.split(","):
            if (score := scores.get((method, graph, noise))) is not None:
                leads[noise].append(score - scores[BEST_SIMPLE, graph, noise])
                line[f"`{noise}`"] = f"{score:.1f} ({leads[noise][-1]:+.1f})"
        yield line
    yield {"Graph": "Mean lead"} | {f"`{k}`": f"{fmean(each):+.1f}" for k, each in leads.items()}


def ablation(board: str, whole: str, *variants: str) -> Lines:
    """Yield each variant's distance from `whole`: the mean over graphs, and its largest loss."""
    scores = _mean_scores(rows_of(board))
    for variant in variants:
        gaps = {
            (graph, noise): score - scores[whole, graph, noise]
            for (method, graph, noise), score in sorted(scores.items())
            if method == variant and (whole, graph, noise) in scores
        }
        means = {
            f"`{noise}`": f"{fmean(gap for (_, n), gap in gaps.items() if n == noise):+.1f}"
            for noise in sorted({noise for _, noise in gaps})
        }
        graph, noise = min(gaps, key=gaps.__getitem__)
        change = ":".join(part for part in variant.split(":") if part not in whole.split(":"))
        worst = f"{gaps[graph, noise]:+.1f} on `{graph}`, `{noise}`"
        yield {"With": f"`{change}`", **means, "Largest loss": worst}


def _mean_scores(rows: Sequence[Row]) -> dict[tuple[str, str, str], float]:
    """Return the mean test score over seeds, by method, graph and noise."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.method, row.dataset, row.noise].append(row.score or 0)
    return {key: fmean(each) for key, each in groups.items()}


USES: dict[str, tuple[Command, dict[str, object]]] = {
    **{task.capitalize(): ("run", {"task": task}) for task in ("node", "link", "graph")},
    "Unseen nodes": ("run", {"test_nodes": "unseen"}),
    "Mini-batches": ("run", {"batch_size": 64}),
    "Privacy": ("run", {"privacy": "dp"}),
    "`fit`": ("fit", {}),
    "`deploy`": ("deploy", {}),
}


def abilities() -> Lines:
    """Methods that can do the same share a line."""
    groups = defaultdict(list)
    for name in sorted(registry.built_in(Kind.METHODS)):
        method = choose(Method, name)
        can = {
            column: not unsupported(method, Settings.resolve("standard", settings), command)
            for column, (command, settings) in USES.items()
        }
        groups[tuple(can.items())].append(f"`{name}`")
    for line, names in sorted(groups.items(), reverse=True):
        yield {"Methods": ", ".join(names)} | {column: "yes" * can for column, can in line}


def recipes(board: str) -> Lines:
    """Yield the recipes that never diverged first, each by its observed validation labels."""
    groups = defaultdict(list)
    for row in rows_of(board):
        groups[tuple(row.all_settings[name] for name in RECIPE)].append(row)

    def diverged(rows: Sequence[Row]) -> int:
        return sum(row.status == "diverged" for row in rows)

    ranked = sorted(groups.items(), key=lambda each: (diverged(each[1]) > 0, -validation(each[1])))
    for recipe, rows in ranked:
        yield {f"`--{name}`": f"`{value}`" for name, value in zip(RECIPE, recipe, strict=True)} | {
            "Clean": f"{validation([row for row in rows if row.noise == 'none']):.2f}",
            "Noisy": f"{validation([row for row in rows if row.noise != 'none']):.2f}",
            "Mean": f"{validation(rows):.3f}",
            "Diverged": str(diverged(rows)),
        }


TABLES: dict[str, Callable[..., Lines]] = {
    "abilities": abilities,
    "ablation": ablation,
    "headline": headline,
    "index": index,
    "over_best_simple": over_best_simple,
    "recipes": recipes,
    "verdicts": verdicts,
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
