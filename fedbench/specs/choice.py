"""A plug-in with its values set, under the name that results show."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Generic, TypeVar, cast

from . import registry
from .errors import InputError, match_name
from .items import Item, parse_item
from .params import Value, show
from .plugin import Plugin

P = TypeVar("P", bound=Plugin, covariant=True)


@dataclass(frozen=True)
class Choice(Generic[P]):
    name: str
    plugin: P
    file: Path | None = None

    @cached_property
    def item(self) -> str:
        """The canonical item: defaults left out, keys sorted, and files by their name alone."""
        return self._spell(lambda path: path.name)

    @property
    def title(self) -> str:
        """The item without its values."""
        return f"{self.file.name}:{self.name}" if self.file else self.name

    def typed_from(self, folder: Path) -> str:
        """The item that gives this choice when its paths are taken from `folder`."""
        return self._spell(lambda path: relative(path, folder))

    @cached_property
    def identity(self) -> dict[str, Value]:
        """Every value, defaults included. A file counts by its content, not by its path."""
        return {
            name: sha256(value.read_bytes()).hexdigest()[:16] if isinstance(value, Path) else value
            for name, value in self.plugin.values().items()
        }

    def _spell(self, spell_path: Callable[[Path], str]) -> str:
        params = self.plugin.params
        options = {
            name: spell_path(value) if isinstance(value, Path) else show(value)
            for name, value in sorted(self.plugin.values().items())
            if params[name].required or value != params[name].default
        }
        first = next(iter(params), None)
        value = options.pop(first) if first and params[first].required else None
        return str(Item(self.name, value, options, spell_path(self.file) if self.file else None))


def relative(path: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # another drive, on Windows
        return path.resolve().as_posix()


def choose(base: type[P], given: str | Item | Plugin | type[Plugin]) -> Choice[P]:
    """Resolves an item, a class or an instance as a plug-in of the kind `base`."""
    if isinstance(given, str):
        given = parse_item(given)
    if isinstance(given, Plugin):
        cls = registry.checked(base.kind, type(given), repr(given))
        return Choice(registry.name_of(cls), cast(P, given))
    if isinstance(given, Item):
        name, cls = registry.find(base.kind, given)
    else:
        cls = registry.checked(base.kind, given, repr(given))
        name = registry.name_of(cls)
        given = Item(name)
    file = Path(given.file).expanduser() if given.file else None
    try:
        return Choice(name, cast(P, cls(**_values(base, cls, given))), file)
    except InputError as error:
        raise InputError(f"{base.kind.value} {str(given)!r}: {error}") from None


def _values(base: type[Plugin], cls: type[Plugin], item: Item) -> dict[str, str]:
    values = {match_name("parameter", key, cls.params): item.options[key] for key in item.options}
    first = next((name for name in cls.params if name not in base.params), None)
    if item.value is not None:
        if first is None:
            raise InputError(f"{item.name} takes no bare value. Write KEY={item.value}.")
        if first in values:
            raise InputError(f"{first} is set twice. Keep one.")
        values[first] = item.value
    for name, declared in cls.params.items():
        if declared.required and name not in values:
            example = name.upper() if name == first else f"{name}=VALUE"
            raise InputError(f"{name} is missing. Write {item.name}:{example}.")
    return values
