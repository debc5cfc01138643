"""The ranking as tables: over all settings, and for each kind of noise."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...results.record import Row
from ...wording import counted
from .. import formatting
from ..columns import Column, columns, columns_by_protocol, contested, marked_personal
from ..document import Document, Table, Text, headed
from ..pooling import FEWEST_GRAPHS
from ..ranking import ANCHOR, Ranking, Standing, by_kind
from ..view import View


def ranking_document(rows: Sequence[Row], view: View) -> Document:
    tables = list(ranking_tables(columns(rows, view), fewest_settings=1))
    if not tables:
        raise formatting.nothing_to_rank()
    return Document(title=view.title or "Ranking", tables=tables)


def ranking_tables(board: Sequence[Column], fewest_settings: int = 2) -> Iterator[Table]:
    """Yield each protocol's ranking, and then one for each kind of noise in two settings."""
    protocols = columns_by_protocol(contested(board))
    for own in (each for each in protocols.values() if len(each) >= fewest_settings):
        yield (table := headline(Ranking(own), names_protocol=len(protocols) > 1))
        for kind, some in by_kind(own).items():
            if 1 < len(some) < len(own):
                yield _table(f"{table.title}: {own[0].view.label(kind)}", Ranking(some))


def headline(ranking: Ranking, names_protocol: bool = True) -> Table:
    title = "Ranking" + f", protocol {ranking.settings[0].example.protocol}" * names_protocol
    table = _table(title, ranking)
    return replace(table, notes=[_explanation(ranking), *table.notes], is_headline=True)


def _table(title: str, ranking: Ranking) -> Table:
    personal = marked_personal(ranking.settings)
    lines = [_line(ranking, standing, personal) for standing in ranking.standings]
    return Table(
        title=title,
        lead=scope(ranking),
        headers=headed(*lines[0]),
        lines=[list(line.values()) for line in lines],
        keys=2,
        notes=_gaps(ranking),
    )


def scope(ranking: Ranking) -> str:
    """Return what the ranking rests on, and what its intervals mean."""
    sample = ranking.sample
    settings, graphs = (
        counted(len(ranking.settings), "setting"),
        counted(len(sample.names), "graph"),
    )
    text = f"The ranking rests on {settings} on {graphs}"
    if len(sample.names) > 1:
        text += ", and every graph has the same weight"
    if sample.is_of_graphs:
        return f"{text}. Each ± is a 95% interval over graphs."
    if sample.has_intervals:
        these = "these graphs" if len(sample.names) > 1 else "this graph"
        return f"{text}. Each ± is a 95% interval over seeds, and holds for {these} only."
    return f"{text}. Intervals need two seeds on each graph, or {FEWEST_GRAPHS} graphs."


def _line(ranking: Ranking, standing: Standing, personal: set[str]) -> dict[str, Text]:
    view, method, total = ranking.view, standing.cell.method, len(ranking.settings)
    line = {
        "#": formatting.number(standing.place, "d"),
        "Method": formatting.name(standing.cell, *["personal"] * (method in personal)),
        "Elo": replace(formatting.with_margin(standing.elo, ".0f"), bar=_bar(ranking, standing)),
        "Win rate": formatting.with_margin(standing.win_rate, ".0f"),
    }
    for baseline in ranking.baselines:
        gain = ranking.gain(method, baseline)
        line[f"vs {view.label(baseline)}"] = formatting.with_margin(gain, "+z.1f")
    if any(each.settings < total for each in ranking.standings):
        line["Settings"] = formatting.number(standing.settings, "d")
    return line


def _bar(ranking: Ranking, standing: Standing) -> tuple[float, float]:
    def ends(each: Standing) -> tuple[float, float]:
        return each.elo.interval or (each.elo.mean, each.elo.mean)

    lows, highs = zip(*map(ends, ranking.standings), strict=True)
    low, high = ((end - min(lows)) / (max(highs) - min(lows) or 1) for end in ends(standing))
    return low, high


def _explanation(ranking: Ranking) -> str:
    fixed = ranking.view.label(ranking.anchor) if ranking.anchor else "the mean"
    text = (
        "In each setting and at each seed, every method is compared with every other, and the "
        "higher score wins. The win rate is the percentage of these comparisons that a method "
        "wins. Elo is a rating from the same comparisons, in which a lead of 400 means winning ten "
        f"times as often as losing, and {fixed} is set to {ANCHOR}."
    )
    return text + ' The columns headed "vs" give the mean gain in percentage points.' * bool(
        ranking.baselines
    )


def _gaps(ranking: Ranking) -> list[str]:
    is_partial = any(each.settings < len(ranking.settings) for each in ranking.standings)
    note = (
        "A method that has no score in some setting is rated on the other settings. It gets no "
        "place and no interval."
    )
    return [note] * is_partial
