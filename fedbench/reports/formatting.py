"""How every table words a score, a difference, a setting and a gap."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from statistics import fmean, stdev

from ..errors import InputError
from ..plugins.params import show
from ..protocols import recorded_defaults
from ..results.record import Row
from ..setting_table import NAMED
from ..wording import counted, joined
from .columns import Cell, Column, differs
from .document import Text
from .statistics import Estimate
from .view import ORACLE, View

MISSING = "-"
GRID = ("dataset", "noise", "clients")
UNRANKED = "Not ranked, because under this noise some wrong label is as likely as the true one."
GUESSWORK = "No method clearly beats always guessing the commonest class."
DAGGER = "†"


def number(value: float | None, form: str = ".1f") -> Text:
    return Text(MISSING if value is None else format(value, form), value=value)


def name(cell: Cell, *tags: str) -> Text:
    own = ["yours"] * (cell.method in cell.view.yours)
    return Text(cell.view.label(cell.method), (*own, *cell.marks, *tags), method=cell.method)


def spread(values: Collection[float]) -> Text:
    if not values:
        return Text(MISSING)
    deviation = f" ± {stdev(values):.1f}" if len(values) > 1 else ""
    return Text(f"{fmean(values):.1f}{deviation}", value=fmean(values))


def score(cell: Cell | None) -> Text:
    if cell is None:
        return Text("not run")
    if not cell.scores:
        return Text("/".join(sorted({row.status for row in cell.rows} - {"ok"})) or "no score")
    return daggered(spread(cell.scores.values()), bool(cell.unscored))


def daggered(text: Text, lacks_a_run: bool) -> Text:
    is_marked = lacks_a_run and text.value is not None and DAGGER not in text.text
    return replace(text, text=text.text + DAGGER) if is_marked else text


def difference(found: Estimate | None, is_significant: bool = False) -> Text:
    if found is None:
        return Text("")
    interval = " [{:+z.1f}, {:+z.1f}]".format(*found.interval) if found.interval else ""
    star = " *" if is_significant else ""
    return Text(f"{found.mean:+z.1f}{interval}{star}", value=found.mean)


def with_margin(found: Estimate | None, form: str) -> Text:
    if found is None:
        return Text("")
    half = f" ± {found.margin:{form.lstrip('+')}}" if found.margin is not None else ""
    return Text(f"{found.mean:{form}}{half}", value=found.mean)


def p_value(p: float | None) -> str:
    return MISSING if p is None else f"{p:.2g}" if p >= 0.001 else "under 0.001"


def nothing_to_rank() -> InputError:
    return InputError("no setting ranks two methods. Run a second method on the same grid.")


def gaps(cell: Cell, column: Column) -> str | None:
    """Which of the column's seeds the method failed, diverged or did not run on."""
    counts = Counter(row.status for row in cell.rows if row.status != "ok")
    faults = [f"{count} {status}" for status, count in sorted(counts.items())]
    if absent := len(column.seeds) - len(cell.rows):
        faults.append(f"{absent} not run")
    return f"of {counted(len(column.seeds), 'seed')}, {', '.join(faults)}" if faults else None


def gap_notes(column: Column, where: str = "") -> list[str]:
    """Return one note for each set of methods that have the same gaps."""
    groups = defaultdict(list)
    for cell in column.cells:
        if found := gaps(cell, column):
            groups[found].append(column.view.label(cell.method))
    return [f"{joined(names)}{where}: {found}." for found, names in groups.items()]


def caveats(column: Column) -> list[str]:
    rows = [row for cell in column.cells for row in cell.rows]
    versions = " and ".join(sorted({row.made_by for row in rows}))
    notes = []
    if column.hidden_classes:
        notes.append(UNRANKED)
    if column.is_guesswork:
        notes.append(GUESSWORK)
    ranked = [cell for cell in column.cells if ORACLE not in cell.marks and cell.scores]
    if column.ranks and any(set(cell.scores) != column.ranked_seeds for cell in ranked):
        seeds = ", ".join(map(str, sorted(column.ranked_seeds)))
        noun = "seeds" if len(column.ranked_seeds) > 1 else "seed"
        notes.append(f"Ranks compare the {noun} {seeds}. A method that lacks one is not ranked.")
    if origin := column.example.outdated:
        notes.append(f"These rows are from {origin}, so numbers may differ from the other tables'.")
    elif len({row.setting_fingerprint for row in rows}) > 1:
        notes.append(
            f"These rows come from different code ({versions}). `fedbench check` tests whether "
            "they still hold."
        )
    return notes


def fact(key: str, value: object) -> str:
    if key == "clients" and isinstance(value, int):
        return counted(value, "client")
    text = show(value) if isinstance(value, bool | float) else str(value)
    return text if key == "dataset" else f"{key} {text}"


def telling(column: Column, board: Sequence[Column], named: Sequence[str] = GRID) -> list[str]:
    """The facts, besides those `named`, that set the column apart from its twins on the board."""
    keys = [key for key in column.facts if key not in named]
    twins = [c for c in board if all(c.facts.get(key) == column.facts.get(key) for key in named)]
    keys += [key for twin in twins for key in twin.facts if key not in column.facts]
    # Apart, since another task or attack does not explain another partition.
    kinds = [key for key in keys if key in NAMED], [key for key in keys if key not in NAMED]
    return [key for each in kinds for key in _fewest(each, column, twins) if key in column.facts]


def _fewest(keys: Sequence[str], column: Column, twins: Sequence[Column]) -> Iterator[str]:
    for key in keys:
        if any(differs(key, twin, column) for twin in twins):
            yield key
            twins = [twin for twin in twins if twin.facts.get(key) == column.facts.get(key)]


def unusual(column: Column) -> list[str]:
    return [key for key in NAMED if key in column.example.settings]


def place(column: Column, board: Sequence[Column], without: Collection[str] = ()) -> list[str]:
    """The facts that name a setting."""
    keys = dict.fromkeys((*GRID, *unusual(column), *telling(column, board)))
    return [fact(key, column.facts[key]) for key in keys if key not in without]


def title(column: Column, board: Sequence[Column]) -> str:
    return ", ".join(place(column, board))


def protocol(row: Row) -> str:
    """Return the protocol's name, with the settings that differ from it."""
    usual = recorded_defaults(row.protocol, row.task)
    own = {
        name: value
        for name, value in sorted(row.all_settings.items())
        if value != usual.get(name) and name not in NAMED
    }
    changes = ", ".join(f"{name}={show(value)}" for name, value in own.items())
    return f"Protocol {row.protocol}" + f" with {changes}" * bool(own)


def legend(board: Sequence[Column], view: View) -> str:
    """Explains only what the tables can show."""
    kinds = {"node": "nodes", "link": "pairs", "graph": "graphs"}
    rows = " or ".join(sorted({kinds[column.example.task] for column in board})) or "nodes"
    nodes = "on the observed validation labels, " if view.validation else f"on test {rows}, "
    where = "" if view.is_judged else nodes
    text = (
        f"Scores are percentages {where}at {view.when}. Each is the mean ± standard deviation "
        "over seeds."
    )
    if any(column.example.attack != "none" for column in board) and not view.is_judged:
        text += " Under an attack, only the honest clients count."
    if any(column.differences for column in board):
        text += (
            f" A star marks a significant difference from {view.label(view.baseline)}: p < 0.05 "
            "in a t-test that pairs the seeds, after Holm's correction within the setting."
        )
    if any(ORACLE in cell.marks for column in board for cell in column.cells):
        text += " Oracles use what no real federation has, and are not ranked."
    return text
