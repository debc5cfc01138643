"""An audit's summary, by client and by pair of classes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ...wording import counted
from .. import formatting
from ..document import Document, Table, Text, headed

if TYPE_CHECKING:
    import pandas as pd

MOST_PAIRS = 10


def audit_document(name: str, table: "pd.DataFrame", unjudged: Mapping[str, str]) -> Document:
    judged = table.dropna(subset="chance_wrong")
    chances = judged["chance_wrong"]
    ranked = table["likelier_label"].count()
    finding = (
        f"Their probabilities of being wrong add up to {chances.sum():,.0f}, and "
        f"{(chances > 0.5).sum():,} are likelier wrong than right."
        if len(judged)
        else "They are in order of suspicion, but have no probabilities. The classes overlap too "
        "much to tell how many labels are wrong. Check from the top until you find few mistakes."
    )
    opening = [
        f"{ranked:,} of {counted(len(table), 'label')} could be judged. {finding * bool(ranked)}",
        *(f"The label {label!r} cannot be judged: {why}." for label, why in unjudged.items()),
    ]
    tables = (
        [_summary("By client", judged, ["client"], None)] if table["client"].nunique() > 1 else []
    )
    tables.append(_summary("By pair of classes", judged, ["label", "likelier_label"], MOST_PAIRS))
    legend = (
        '"Expected wrong" is the sum of the probabilities that the labels are wrong. "Suspect" '
        "counts the labels with a probability above one half."
    )
    return Document(
        title=f"Audit of {name}",
        opening=opening,
        tables=tables * bool(len(judged)),
        paragraphs=[legend] * bool(len(judged)),
    )


def _summary(title: str, judged: "pd.DataFrame", keys: list[str], most: int | None) -> Table:
    shows_size = keys == ["client"]  # every label has a likelier one, however unlikely that is
    groups = [(names, part["chance_wrong"]) for names, part in judged.groupby(keys)]
    lines = [
        [
            *(Text(str(name)) for name in names),
            *[formatting.number(len(chances), ",.0f")] * shows_size,
            formatting.number(chances.sum()),
            formatting.number((chances > 0.5).sum(), ",.0f"),
        ]
        for names, chances in sorted(groups, key=lambda group: -group[1].sum())[:most]
    ]
    names = [key.replace("_", " ").capitalize() for key in keys]
    headers = headed(*names, *["Labels"] * shows_size, "Expected wrong", "Suspect")
    return Table(title=title, headers=headers, lines=lines, keys=len(keys))
