"""One page that holds its styles, script and figures, and so works offline."""

import re
from base64 import b64encode
from collections.abc import Collection, Mapping, Sequence
from importlib.resources import files
from typing import Any

from jinja2 import Environment

from ..document import Document
from ..figures import Picture
from ..view import RULES


def page(
    documents: Mapping[str, Document],
    selected: str,
    pictures: Sequence[Picture],
    credits: Mapping[str, Any],
    methods: Collection[str],
) -> str:
    """`documents` holds the tables under each selection rule."""
    source = files(__package__).joinpath("page.html.template").read_text(encoding="utf-8")
    template = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(
        source
    )
    shown = {
        name: credit
        for name, credit in sorted(credits.items())
        if any(re.fullmatch(rf"{re.escape(name)}(:.*)?", method) for method in methods)
    }
    figures = [(each.title, b64encode(each.png).decode()) for each in pictures]
    return (
        template.render(
            documents=documents, selected=selected, rules=RULES, figures=figures, credits=shown
        )
        + "\n"
    )
