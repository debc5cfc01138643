"""The grammar of lists on the command line: `name[:value][:key=value]...`, and seeds."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from ..errors import InputError, plain

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
MOST_SEEDS = 10_000
Numbers = Literal["any", "fractions", "seeds"]
"""What the numbers in a list are, which decides what counts as a decimal comma."""
PADDED = re.compile(r"(?<![\w.])(\d+),(0\d+)\b")
"""As in `1,05`, since nobody writes the entry 5 as `05`."""
BELOW_ONE = re.compile(r"(?:^|[:=,/])(0),(\d+)(?![\d.e])")
"""As in `0,1`, which would otherwise run the rates 0 and 1."""
DECIMAL_COMMAS = {"any": [PADDED], "fractions": [BELOW_ONE, PADDED], "seeds": []}


@dataclass(frozen=True)
class Spec:
    """A name with values, all still text. `file` is set for `./mine.py:MyMethod`."""

    name: str
    value: str | None = None
    options: Mapping[str, str] = field(default_factory=dict)
    file: str | None = None
    folder: Path = Path()
    """Where its relative paths start."""

    def path(self, text: str) -> Path:
        return self.folder / Path(text).expanduser()

    def __str__(self) -> str:
        options = (f"{key}={value}" for key, value in self.options.items())
        return ":".join(filter(None, (self.file, self.name, self.value, *options)))

    def with_last_value(self, value: str) -> "Spec":
        if self.options:
            return replace(self, options={**self.options, list(self.options)[-1]: value})
        if self.value is None:
            raise InputError(
                f"the number {value} follows {str(self)!r}, which has no value to replace. "
                f"Write {self}:{value} or {self}:KEY={value}."
            )
        return replace(self, value=value)


def parse_item(text: str) -> Spec:
    text = text.strip()
    if text.endswith(".py"):
        raise InputError(f"{text!r} names no class. Write {text}:ClassName.")
    stem, is_file, rest = text.rpartition(".py:")
    # The colon of a Windows drive, as in table=C:\data, separates nothing.
    name, *parts = (part.strip() for part in re.split(r"(?<!=[A-Za-z]):|:(?![\\/])", rest))
    if not name or "=" in name or "" in parts:
        raise InputError(f"cannot read {text!r}. Write name[:value][:key=value].")
    bare: list[str] = []
    options: dict[str, str] = {}
    for part in parts:
        key, is_option, value = (piece.strip() for piece in part.partition("="))
        if not is_option and not options:
            bare.append(part)
        elif not (key and value):
            raise InputError(f"cannot read {part!r} in {text!r}. Write key=value.")
        elif plain(key) in map(plain, options):
            raise InputError(f"{text!r} sets {key} twice. Keep one.")
        else:
            options[key] = value
    # Joined again because a Windows path has a colon of its own.
    return Spec(name, ":".join(bare) or None, options, f"{stem}.py" if is_file else None)


def split_list(given: object, numbers: Numbers = "any") -> list[Any]:
    """Return the entries of comma-separated text, or of a Python list, which may hold such text.

    Anything else is one entry, and stays as it is.
    """
    if isinstance(given, list | tuple):
        return [entry for each in given for entry in split_list(each, numbers)]
    if not isinstance(given, str):
        return [given]
    for pattern in DECIMAL_COMMAS[numbers]:
        if found := pattern.search(given):
            raise InputError(
                f"cannot read {found[1]},{found[2]} in {given!r}: a comma separates specs. "
                f"Write decimals with a point, as in {found[1]}.{found[2]}."
            )
    return [entry.strip() for entry in given.split(",") if entry.strip()]


def parse_items(given: object, numbers: Numbers = "any", folder: Path = Path()) -> list[Any]:
    """Return the list's entries, with each text as an `Spec` whose paths start from `folder`.

    A bare number repeats the item before it with its last value changed.
    """
    items: list[Any] = []
    for entry in split_list(given, numbers):
        if not isinstance(entry, str | int | float):
            items.append(entry)
        elif not NUMBER.fullmatch(text := str(entry)):
            items.append(replace(parse_item(text), folder=folder))
        elif items and isinstance(items[-1], Spec):
            items.append(items[-1].with_last_value(text))
        else:
            raise InputError(
                f"the spec {text!r} starts with a number. Put a name first: NAME:{text}."
            )
    return items


def parse_seeds(given: int | str | Iterable[int]) -> tuple[int, ...]:
    """Return the sorted seeds: 0 to 4 for `5`, and those named by `3-7`, `2,9` or a Python list."""
    text = str(given)
    if isinstance(given, Iterable) and not isinstance(given, str):
        text = "".join(f"{seed}," for seed in given)
    remedy = "Give a count (5), a range (3-7) or a list (2,9)."
    spans = []
    for entry in split_list(text, "seeds"):
        found = re.fullmatch(r"([0-9]{1,18})(?:\s*-\s*([0-9]{1,18}))?", entry)
        if not found:
            raise InputError(f"cannot read the seeds {entry!r}. {remedy}")
        first, last = int(found[1]), int(found[2] or found[1])
        if last < first:
            raise InputError(f"the seed range {entry} runs backwards. Write {last}-{first}.")
        is_count = "," not in text and not found[2]
        spans.append(range(first) if is_count else range(first, last + 1))
    if not any(spans):
        raise InputError(f"no seeds to run. {remedy}")
    if sum(map(len, spans)) > MOST_SEEDS:
        raise InputError(f"that is more than {MOST_SEEDS:,} seeds. For the one seed N, write N-N.")
    return tuple(sorted({seed for span in spans for seed in span}))


def show_seeds(seeds: tuple[int, ...]) -> str:
    """Return the text that `parse_seeds` reads as these sorted seeds."""
    if seeds[-1] - seeds[0] + 1 > len(seeds):
        return ",".join(map(str, seeds))
    return str(len(seeds)) if seeds[0] == 0 else f"{seeds[0]}-{seeds[-1]}"
