"""Markdown that reads well on GitHub and in a terminal of 100 columns."""

import re
from dataclasses import replace
from textwrap import fill

from tabulate import tabulate

from ..document import Document, Table, Text

WIDTH = 100
FOOTNOTES = "ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿ"


def markdown(document: Document) -> str:
    blocks = [f"# {escape(document.title)}", *map(_paragraph, document.opening)]
    for table in document.tables:
        is_narrow = _fits(table)
        table = table if is_narrow else _with_footnotes(table)
        blocks += [f"## {escape(table.title)}", _paragraph(table.lead)]
        blocks += [
            "\n".join(_lines(part)) for part in ([table] if is_narrow else table.parts(_fits))
        ]
        blocks.append("\n".join(_paragraph(note, "- ") for note in table.notes))
    blocks += map(_paragraph, document.paragraphs)
    blocks.append("\n".join(f"    {' '.join(each.splitlines())}" for each in document.commands))
    return "\n\n".join(filter(None, blocks)) + "\n"


def escape(text: str) -> str:
    """Text that Markdown shows as it is. An underscore inside a word is already safe."""
    text = re.sub(r"[\x00-\x1f\x7f]", " ", text)
    special = r"[\\`*|<>\[&~$]|(?<![^\W_])_|_(?![^\W_])|#(?=#*$)"
    return re.sub(special, r"\\\g<0>", " ".join(text.split()))


def _paragraph(text: str, bullet: str = "") -> str:
    text = escape(text).replace(" \\< ", " < ")
    lines = fill(text, WIDTH - 1 - len(bullet), break_long_words=False, break_on_hyphens=False)
    # At the start of a line these would begin a list or a heading. A signed number does not.
    lines = re.sub(
        r"^(\d*)((?<=\d)[.)](?= |$)|(?<!\d)[-+#=](?!\d))", r"\1\\\2", lines, flags=re.MULTILINE
    )
    return bullet + lines.replace("\n", "\n" + " " * len(bullet))


def _cell(text: Text) -> str:
    # A number's own brackets and star are harmless, and read better bare.
    shown = str(text) if text.value is not None and not text.emphasis else escape(str(text))
    return {"best": f"**{shown}**", "second": f"_{shown}_", None: shown}[text.emphasis]


def _lines(table: Table) -> list[str]:
    """Markdown has one line of headers and no spans, so further levels head the table's body."""
    headers = [
        [
            "#" if text == "#" else escape(text) if index == 0 else ""
            for text, span in level
            for index in range(span)
        ]
        for level in table.header_lines()
    ]
    lines = [*headers, *([_cell(text) for text in line] for line in table.lines)]
    sides = ["right" if table.is_numeric(column) else "left" for column in range(len(lines[0]))]
    # The header is given as a line, since tabulate would pad a header by two more spaces.
    text = tabulate(lines, tablefmt="pipe", colalign=sides, disable_numparse=True)
    rule, header, *body = text.split("\n")
    return [header, rule, *body]


def _fits(table: Table) -> bool:
    return len(_lines(table)[1]) <= WIDTH


def _with_footnotes(table: Table) -> Table:
    tags = sorted({tag for line in table.lines for text in line for tag in text.tags})
    if not 0 < len(tags) <= len(FOOTNOTES):
        return table
    signs = dict(zip(tags, FOOTNOTES, strict=False))

    def short(text: Text) -> Text:
        marks = "".join(signs[tag] for tag in sorted(text.tags))
        return replace(text, text=f"{text.text} {marks}".rstrip(), tags=())

    key = "; ".join(f"{sign} {tag}" for tag, sign in signs.items())
    lines = [list(map(short, line)) for line in table.lines]
    return replace(table, lines=lines, notes=[key, *table.notes])
