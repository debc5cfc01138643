"""Tables for `\\input`, which need only the package booktabs."""

import re
import unicodedata
from dataclasses import replace

from pylatexenc import latexencode

from ..document import Document, Table, Text

WIDTH, MOST_LINES, MOST_FLOATS = 92, 42, 12
"""In characters and lines: what an article's page holds in small type."""
SPECIAL = {char: f"{{{char}}}" for char in "[]*`"} | {"|": r"\textbar", '"': r"\texttt{\char34}"}
"""These would be read as an argument or a ligature, or come out as another sign."""
# Latin and Greek letters and usual punctuation, less those that LaTeX's default fonts lack.
PRINTABLE = re.compile("(?![«»ÐðÞþĐđŊŋŉĄąĘęĮįŲų])[ -~¡-žΑ-ΡΣ-ω–—‘’“”†…€]")  # noqa: RUF001
ENCODER = latexencode.UnicodeToLatexEncoder(
    conversion_rules=[
        latexencode.UnicodeToLatexConversionRule(
            latexencode.RULE_DICT, {ord(char): text for char, text in SPECIAL.items()}
        ),
        "defaults",
    ],
    unknown_char_warning=False,
)


def latex(document: Document) -> str:
    floats, labels = [], list[str]()
    for table in document.tables:
        pieces = [
            replace(part, lines=part.lines[start : start + MOST_LINES])
            for part in table.parts(_fits)
            for start in range(0, max(1, len(part.lines)), MOST_LINES)
        ]
        has_emphasis = any(text.emphasis for line in table.lines for text in line)
        caption = [table.lead, f"Shown: {table.title}.", *table.notes[:12]]
        caption += ["The best is bold, and the second underlined."] * has_emphasis
        caption += document.paragraphs[:1]
        labels.append(label := _label(table.title, labels))
        floats.append(_float(pieces[0], " ".join(filter(None, caption)), label))
        floats += [_float(piece, f"Continued: {table.title}.") for piece in pieces[1:]]
    # LaTeX can hold back only so many floats.
    floats = [each + "\n\\clearpage" * (n % MOST_FLOATS == 0) for n, each in enumerate(floats, 1)]
    return "\n\n".join(["% Needs \\usepackage{booktabs}.", *floats]) + "\n"


def escape(text: str) -> str:
    """Anything that pdfLaTeX has no glyph for is written as its code point."""
    text = unicodedata.normalize("NFC", " ".join(text.split()))
    text = "".join(char if PRINTABLE.match(char) else f"[U+{ord(char):04X}]" for char in text)
    return re.sub("-(?=-)", "-{}", ENCODER.unicode_to_latex(text))


def _cell(text: Text) -> str:
    shown = escape(str(text))
    if text.value is not None:
        shown = shown.replace(r" \ensuremath{\pm} ", r"\,$\pm$\,").replace("-", "$-$")
    return {"best": rf"\textbf{{{shown}}}", "second": rf"\underline{{{shown}}}", None: shown}[
        text.emphasis
    ]


def _label(title: str, taken: list[str]) -> str:
    label = "tab:" + "-".join(re.findall(r"[a-z0-9]+", title.lower()))
    numbered = (f"{label}-{number}" for number in range(2, len(taken) + 2))
    return next(each for each in (label, *numbered) if each not in taken)


def _float(table: Table, caption: str, label: str = "") -> str:

    lines = [
        r"\begin{table}[!htbp]",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{escape(caption)}}}\smallskip",
        *[rf"\label{{{label}}}"] * bool(label),
        rf"\begin{{tabular}}{{{'l' * table.keys}{''.join(_alignments(table))}}}",
        r"\toprule",
    ]
    *groups, names = table.header_lines()
    for level in groups:
        lines.append(
            " & ".join(rf"\multicolumn{{{span}}}{{c}}{{{escape(t)}}}" for t, span in level) + r" \\"
        )
        start, rules = 1, []
        for text, span in level:
            rules += [rf"\cmidrule(lr){{{start}-{start + span - 1}}}"] if text else []
            start += span
        lines.append(" ".join(rules))
    lines += [" & ".join(escape(text) for text, _ in names) + r" \\", r"\midrule"]
    # The braces keep a name that starts with a bracket from being read as an argument of the rule.
    lines += [
        "{}" * line[0].text.startswith("(") + " & ".join(map(_cell, line)) + r" \\"
        for line in table.lines
    ]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}"])


def _fits(table: Table) -> bool:
    names = [header[-1] for header in table.headers]
    columns = zip(names, *table.lines, strict=True)
    return sum(2 + max(len(str(text)) for text in column) for column in columns) <= WIDTH


def _alignments(table: Table) -> list[str]:
    """Long text, such as a search's values, wraps."""
    columns = range(table.keys, len(table.headers))
    longest = (max((len(line[k].text) for line in table.lines), default=0) for k in columns)
    return [r"p{0.6\linewidth}" if length > WIDTH / 2 else "c" for length in longest]
