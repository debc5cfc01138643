"""The lists of a grid, from text or Python objects to checked plug-ins."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from ..data.dataset import Dataset
from ..data.noise import Noise
from ..data.own import OwnChoice, is_graph, read_graph, split_keys
from ..data.own.formats import TABLE_FILES
from ..errors import InputError, plain
from ..federation.method import Method
from ..plugins import registry
from ..plugins.choice import Choice, choose, spelt_out
from ..plugins.items import Item, decimal_comma, parse_items, split_list
from ..plugins.params import Param
from ..plugins.plugin import Kind, Plugin
from .sweeps import Sweep, swept

P = TypeVar("P", bound=Plugin)
Entries = Any
"""Comma-separated items, a class, an instance, a graph's path or `Data`, or a list of those."""


def entries(base: type[Plugin], given: Entries, folder: Path = Path()) -> list[Any]:
    """Text becomes items and paths, which start from `folder`. Anything else stays as it is."""
    if isinstance(given, Mapping) or (base in (Dataset, Method) and isinstance(given, int | float)):
        what = f"the {type(given).__name__} {given!r:.40}"
        raise InputError(f"{what} is no {base.plugin_kind.value}. Give a name, or a list of names.")
    is_list = isinstance(given, Iterable) and not isinstance(given, str) and not is_graph(given)
    found: list[Any] = []
    texts: list[str] = []  # read together, since a bare number continues the item before it

    def add(*others: Any) -> None:
        text = ",".join(texts)
        found.extend([*(replace(item, folder=folder) for item in parse_items(text)), *others])
        texts.clear()

    for entry in given if is_list else [given]:
        if base is Dataset and (isinstance(entry, os.PathLike) or is_graph(entry)):
            add(
                read_graph(
                    folder / Path(entry).expanduser() if isinstance(entry, os.PathLike) else entry
                )
            )
        elif not isinstance(entry, str | int | float):
            add(entry)
        elif base is Dataset:
            text = str(entry)
            is_one = "," in text and os.path.exists(folder / Path(text.strip()).expanduser())
            for part in filter(None, [text.strip()] if is_one else split_list(text)):
                if _is_path(part, folder):
                    path, keys = split_keys(part)
                    add(read_graph(folder / Path(path).expanduser(), **keys))
                else:
                    texts.append(part)
        else:
            if base is Noise and (slip := re.search(r"[:=,](0),(\d+)(?![\d.e])", str(entry))):
                raise decimal_comma(slip)  # `0,1` would otherwise run the rates 0 and 1
            texts.append(str(entry))
    add()
    if not found:
        kind = base.plugin_kind
        raise InputError(f"no {kind.value} was given. `fedbench list {kind.word}` shows them all.")
    return found


def choices(base: type[P], given: Iterable[Any], sweeps: Sequence[Sweep]) -> list[Choice[P]]:
    chosen: list[Choice[Any]] = []
    for entry in given:
        if isinstance(entry, OwnChoice):
            chosen.append(entry)
        elif isinstance(entry, Item) and sweeps:
            chosen += [choose(base, item) for item in swept(spelt_out(base, entry), sweeps)]
        else:
            chosen.append(choose(base, entry))
    return distinct(chosen)


def distinct(given: Iterable[Choice[P]]) -> list[Choice[P]]:
    by_item: dict[object, Choice[P]] = {}
    for choice in given:
        kind = choice.plugin.plugin_kind
        first = by_item.setdefault((kind, choice.item), choice)
        # A protocol's defaults may give one backbone's item other values, in another table.
        if first.code != choice.code or (
            first.spelt == choice.spelt and first.identity != choice.identity
        ):
            raise InputError(
                f"two different {kind.value}s would show as {choice.item}. Rename one."
            )
    return list(by_item.values())


def parse_count(name: str, given: object) -> int:
    return int(Param(type=int, minimum=1).parse(name, given))


def client_counts(given: Any) -> list[int]:
    counts = (
        split_list(str(given))
        if isinstance(given, str) or not isinstance(given, Iterable)
        else list(given)
    )
    if not counts:
        raise InputError("no client count was given. Give one, such as 10.")
    return list(dict.fromkeys(parse_count("clients", count) for count in counts))


def is_installed(text: str) -> bool:
    """Whether it names a data set's plug-in."""
    name = text.partition(":")[0]
    return ".py:" in text or plain(name) in map(plain, registry.installed(Kind.DATASETS))


def _is_path(text: str, folder: Path) -> bool:
    """An installed name wins over a folder of that name, which is then written `./name`."""
    if is_installed(text):
        return False
    path = re.split(r":\s*[\w-]+\s*=", text)[0].strip()
    is_file = path.lower().endswith((".npz", ".csv", ".parquet", *TABLE_FILES))
    return is_file or bool(re.search(r"[/\\]", path)) or os.path.exists(folder / path)
