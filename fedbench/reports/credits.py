"""What methods.toml says of a row's method, which a report never loads."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from .view import View

Credits = Mapping[str, Mapping[str, Any]]
"""By a method's item without its values."""


def credited(method: str, credits: Credits) -> str | None:
    """The entry that speaks of an item."""
    return next((title for title in credits if f"{method}:".startswith(f"{title}:")), None)


def as_in_papers(view: View, methods: Iterable[str], credits: Credits) -> View:
    """With `aura:sfa=0` labelled as "AURA, sfa=0". A suite's own labels stay."""
    spelt = {method: view.labels.get(method) or _spelt(method, credits) for method in methods}
    counts = Counter(spelt.values())
    unambiguous = {method: name for method, name in spelt.items() if counts[name] == 1}
    return replace(view, labels={**unambiguous, **view.labels})


def _spelt(method: str, credits: Credits) -> str:
    if (title := credited(method, credits)) is None or "name" not in credits[title]:
        return method
    name, plus = credits[title]["name"], credits[title].get("plus", [])
    values = method.removeprefix(title).split(":")[1:]
    if plus and set(plus) <= set(values):
        name, values = f"{name}+", [each for each in values if each not in plus]
    return ", ".join([name, *values])
