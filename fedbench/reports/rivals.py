"""A user's runs beside those that boards have stored, so that no table flatters by omission."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from scipy import stats

from ..results import submissions
from ..results.locate import shipped
from ..results.record import Row, RunKey
from ..results.results_csv import read_csv
from ..simple_baselines import BEST_SIMPLE
from ..wording import joined, ordinal
from . import formatting
from .best_simple import with_best_simple
from .columns import columns, columns_by_protocol, contested
from .ranking import Ranking
from .view import STORED, View


def with_rivals(rows: Sequence[Row], folder: Path | None) -> list[Row]:
    """Return the rows, with `best-simple` and the leader of each shipped board that they meet."""
    found = with_best_simple(rows)
    boards = [board.resolve() for board in shipped().values()]
    if folder and folder.resolve() in boards:
        return found
    for board in boards:
        if _may_meet(rows, board / "results.csv"):
            theirs = with_best_simple(read_csv(board / "results.csv"))
            if met := meeting(found, theirs):
                wanted = {BEST_SIMPLE, *_leaders(theirs)}
                found += [replace(r, marks=[*r.marks, STORED]) for r in met if r.method in wanted]
    return found


def meeting(rows: Sequence[Row], others: Iterable[Row]) -> list[Row]:
    """Return the other methods' rows that met the very clients, split and noise of these."""

    def draw(row: Row) -> object:
        return row.setting, row.seed, row.partition_hash, row.noise_hash

    draws, own = set(map(draw, rows)), {(row.setting, row.method) for row in rows}
    return [row for row in others if draw(row) in draws and (row.setting, row.method) not in own]


def with_submissions(rows: Sequence[Row], board: Path) -> list[Row]:
    return with_best_simple([*rows, *meeting(rows, submissions.rows_in(board))])


def _may_meet(rows: Sequence[Row], table: Path) -> bool:
    """Return whether the board holds one of the partitions, which is quicker than reading it."""
    content = table.read_bytes() if table.is_file() else b""
    return any(each.encode() in content for each in {row.partition_hash for row in rows})


def _leaders(rows: Sequence[Row]) -> set[str]:
    protocols = columns_by_protocol(contested(columns(rows, View())))
    return {method for own in protocols.values() for method in Ranking(own).order[:1]}


def places(rows: Sequence[Row], view: View) -> list[str]:
    """Return a sentence for each of the user's methods, on where it stands."""
    sentences = []
    protocols = columns_by_protocol(contested(columns(rows, view)))
    for protocol, board in protocols.items():
        ranking, under = Ranking(board), f" under {protocol}" * (len(protocols) > 1)
        placed = [each for each in ranking.standings if each.place]
        for each in (each for each in placed if each.cell.method in view.yours):
            gains = [
                f"{formatting.with_margin(gain, '+z.1f')} against {view.label(baseline)}"
                for baseline in ranking.baselines
                if (gain := ranking.gain(each.cell.method, baseline))
            ]
            sentences.append(
                f"{view.label(each.cell.method)} is {ordinal(each.place or 0)} of {len(placed)}"
                f"{under}." + f" Its mean gain in points is {joined(gains)}." * bool(gains)
            )
    return sentences


def rank_correlation(board: Sequence[Row], part: Collection[RunKey]) -> float | None:
    """Return Spearman's correlation between the orders by a whole board, and by a part of it."""
    some = [row for row in board if row.place in part]
    settings = [contested(columns(with_best_simple(rows), View())) for rows in (board, some)]
    if not all(settings):
        return None
    whole, lite = (Ranking(each).order for each in settings)
    both = [method for method in whole if method in lite]
    if len(both) < 3:
        return None
    return float(stats.spearmanr(range(len(both)), list(map(lite.index, both))).statistic)
