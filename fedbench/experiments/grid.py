"""A grid as the user asked for it, with every name and value checked."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Number
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from ..federation.method import Method
from ..graphs.dataset import Dataset
from ..graphs.noise import Noise
from ..specs.choice import Choice, choose, spelt_out
from ..specs.errors import InputError, match_name
from ..specs.items import Item, decimal_comma, parse_items, parse_seeds, show_seeds, split_list
from ..specs.params import Param, show
from ..specs.plugin import Plugin
from .protocols import PROTOCOLS, named
from .setup import Setup
from .sweeps import Sweep, parse_sweeps, swept

P = TypeVar("P", bound=Plugin)
Entry = str | Plugin | type[Plugin]
Entries = Entry | Iterable[Entry]


@dataclass(frozen=True, kw_only=True)
class Grid:
    methods: Sequence[Choice[Method]]
    setups: Sequence[Setup]
    """One for each data set."""
    noise: Sequence[Choice[Noise]]
    clients: Sequence[int]
    seeds: tuple[int, ...]
    overrides: Mapping[str, object]

    @classmethod
    def parse(
        cls,
        *,
        methods: Entries,
        datasets: Entries,
        noise: Entries = "none",
        clients: int | str | Iterable[int] = 10,
        seeds: int | str | Iterable[int] = 5,
        sweep: str | Iterable[str] = (),
        protocol: str = "robust",
        **settings: object,
    ) -> Self:
        if isinstance(noise, str) and (found := re.search(r"[:=,](0),(\d+)(?![\d.e])", noise)):
            raise decimal_comma(found)  # `0,1` would otherwise run the rates 0 and 1
        protocol, overrides = match_name("protocol", protocol, PROTOCOLS), named(settings)
        lists = _items(Method, methods), _items(Dataset, datasets), _items(Noise, noise)
        sweeps = parse_sweeps(
            [sweep] if isinstance(sweep, str) else sweep,
            [item.name for items in lists for item in items if isinstance(item, Item)],
        )
        noises = _choices(Noise, lists[2], sweeps)
        grid = cls(
            clients=_client_counts(clients),
            seeds=parse_seeds(seeds),
            noise=_distinct(choose(Noise, "none") if n.plugin.is_clean() else n for n in noises),
            setups=[
                Setup.resolve(d, protocol, overrides) for d in _choices(Dataset, lists[1], sweeps)
            ],
            methods=_choices(Method, lists[0], sweeps),
            overrides=overrides,
        )
        for setup in {setup.backbone.item: setup for setup in grid.setups}.values():
            for method in grid.methods:
                setup.check(method)
        return grid

    def on(self, dataset: str) -> Self:
        setup = Setup.resolve(choose(Dataset, dataset), self.setups[0].protocol, self.overrides)
        return replace(self, setups=[setup])

    def described_from(self, folder: Path) -> dict[str, Any]:
        """The grid as a table of suite.toml in `folder`. Defaults are left out."""
        plain = [Setup.resolve(each.dataset, each.protocol, {}) for each in self.setups]
        settings = {
            name: value
            for name, value in self.setups[0].typed_from(folder).items()
            if name in self.overrides and any(getattr(p.settings, name) != value for p in plain)
        }
        return {
            "methods": sorted(choice.typed_from(folder) for choice in self.methods),
            "datasets": sorted(setup.dataset.typed_from(folder) for setup in self.setups),
            "noise": sorted(choice.typed_from(folder) for choice in self.noise),
            "clients": sorted(self.clients),
            "seeds": show_seeds(self.seeds),
            "protocol": self.setups[0].protocol,
            **settings,
        }


def command(described: Mapping[str, Any], out: Path | None = None) -> str:
    """The command that runs a described grid."""
    words = ["fedbench", "run"]
    for name, value in described.items():
        values = value if isinstance(value, list) else [value]
        words += [f"--{name.replace('_', '-')}", ",".join(map(show, values))]
    return shlex.join(words + (["--out", str(out)] if out else []))


def parse_count(name: str, given: object) -> int:
    return cast(int, Param(type=int, minimum=1).parse(name, given))


def _client_counts(given: int | str | Iterable[int]) -> list[int]:
    entries = split_list(str(given)) if isinstance(given, str | int | Number) else list(given)
    if not entries:
        raise InputError("no client count was given. Give one, such as 10.")
    return list(dict.fromkeys(parse_count("clients", entry) for entry in entries))


def _items(base: type[Plugin], given: Entries) -> list[Item | Plugin | type[Plugin]]:
    items: list[Item | Plugin | type[Plugin]] = []
    for entry in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
        items += parse_items(entry) if isinstance(entry, str) else [entry]
    if not items:
        word = base.plugin_kind.word
        raise InputError(
            f"no {base.plugin_kind.value} was given. `fedbench list {word}` shows them all."
        )
    return items


def _choices(
    base: type[P], items: Iterable[Item | Plugin | type[Plugin]], sweeps: Sequence[Sweep]
) -> list[Choice[P]]:
    return _distinct(
        choose(base, each)
        for item in items
        for each in (
            swept(spelt_out(base, item), sweeps) if isinstance(item, Item) and sweeps else [item]
        )
    )


def _distinct(choices: Iterable[Choice[P]]) -> list[Choice[P]]:
    by_item: dict[str, Choice[P]] = {}
    for choice in choices:
        first = by_item.setdefault(choice.item, choice)
        if (first.code, first.identity) != (choice.code, choice.identity):
            raise InputError(f"two different plug-ins would show as {choice.item}. Rename one.")
    return list(by_item.values())
