"""A grid as the user asked for it, with every name and value checked."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, Self

from ..data.dataset import Dataset
from ..data.noise import Noise
from ..errors import InputError, match_name
from ..federation.method import Method
from ..plugins.choice import Choice, choose
from ..plugins.items import Item, parse_seeds, show_seeds
from .entries import Entries, choices, client_counts, distinct, entries
from .protocols import DEFAULT, PROTOCOLS, named
from .runs import Run, Search
from .settings import Setup
from .sweeps import parse_sweeps

DEFAULT_DATASET, DEFAULT_CLIENTS = "cora", 10


@dataclass(frozen=True, kw_only=True)
class Grid:
    methods: Sequence[Choice[Method]]
    setups: Sequence[Setup]
    """One for each data set."""
    noise: Sequence[Choice[Noise]]
    clients: Sequence[int] | None
    """None: a graph's own clients, or else the default."""
    seeds: tuple[int, ...]
    overrides: Mapping[str, object]
    search: Search | None
    names_protocol: bool

    @classmethod
    def parse(
        cls,
        *,
        methods: Entries = (),
        datasets: Entries = DEFAULT_DATASET,
        noise: Entries = "none",
        clients: int | str | Iterable[int] | None = None,
        seeds: int | str | Iterable[int] = 5,
        sweep: str | Iterable[str] = (),
        protocol: str | None = None,
        trials: int | str | None = None,
        shared: bool = False,
        **settings: object,
    ) -> Self:
        names_protocol, overrides = protocol is not None, named(settings)
        protocol = match_name("protocol", str(protocol), PROTOCOLS) if names_protocol else DEFAULT
        lists = entries(Method, methods), entries(Dataset, datasets), entries(Noise, noise)
        sweeps = parse_sweeps(
            map(str, sweep) if isinstance(sweep, list | tuple) else [str(sweep)],
            [item.name for items in lists for item in items if isinstance(item, Item)],
        )
        if shared and trials is None:
            raise InputError("`shared` is for tuning. Give a number of trials too.")
        budget: dict[str, Any] = {"trials": trials, "shared": shared}
        noises = choices(Noise, lists[2], sweeps)
        grid = cls(
            clients=None if clients is None else client_counts(clients),
            seeds=parse_seeds(seeds),
            noise=distinct(choose(Noise, "none") if n.plugin.is_clean() else n for n in noises),
            setups=[
                Setup.resolve(d, protocol, overrides) for d in choices(Dataset, lists[1], sweeps)
            ],
            methods=choices(Method, lists[0], sweeps),
            overrides=overrides,
            search=None if trials is None else Search(**budget),
            names_protocol=names_protocol,
        )
        grid._check()
        return grid

    def on(self, dataset: str) -> Self:
        setup = Setup.resolve(choose(Dataset, dataset), self.setups[0].protocol, self.overrides)
        return replace(self, setups=[setup])

    def runs(self) -> Iterator[Run]:
        """Runs that share data are neighbours, so a worker seldom needs another graph."""
        for setup in self.setups:
            counts = self.clients or [setup.natural_clients or DEFAULT_CLIENTS]
            for place in product(counts, self.noise, self.seeds, self.methods):
                yield Run(setup, *place, self.search)

    def described_from(self, folder: Path) -> dict[str, Any]:
        """The grid as a table of suite.toml in `folder`. Default settings are left out."""
        plain = [Setup.resolve(each.dataset, each.protocol, {}) for each in self.setups]
        settings = {
            name: value
            for name, value in self.setups[0].typed_from(folder).items()
            if name in self.overrides and any(getattr(p.settings, name) != value for p in plain)
        }
        if "optimizer" in self.overrides:  # its item may have held the rate
            rates = {setup.settings.lr for setup in self.setups}
            settings |= {"lr": rates.pop()} if len(rates) == 1 else {}
        has_own_clients = any(setup.natural_clients for setup in self.setups)
        return {
            "methods": sorted(choice.typed_from(folder) for choice in self.methods),
            "datasets": sorted(setup.dataset.typed_from(folder) for setup in self.setups),
            "noise": sorted(choice.typed_from(folder) for choice in self.noise),
            **({} if has_own_clients else {"clients": sorted(self.clients or [DEFAULT_CLIENTS])}),
            "seeds": show_seeds(self.seeds),
            "protocol": self.setups[0].protocol,
            **settings,
            **(self.search.values() if self.search else {}),
        }

    def _check(self) -> None:
        for setup in self.setups:
            if self.clients and setup.natural_clients:
                raise InputError(
                    f"{setup.dataset.item} names its {setup.natural_clients} clients in its "
                    "`client` column. Leave out --clients, or add a --partition to cut it anew."
                )
        for setup in {setup.backbone.item: setup for setup in self.setups}.values():
            for method in self.methods:
                setup.check(method)
