"""What is installed, as text for a terminal."""

import logging
from textwrap import TextWrapper

from tabulate import tabulate

from ..errors import InputError, match_name, plain
from ..plugins import registry
from ..plugins.params import Param, show
from ..plugins.plugin import Kind, Plugin
from ..plugins.specs import parse_item
from ..results.locate import shipped

PARAMETER_HEADERS = ["parameter", "default", "search", "meaning"]

logger = logging.getLogger("fedbench")


def catalogue(word: str | None, name: str | None) -> str:
    if word is None:
        return _names()
    if name is None:
        if plain(word) == "boards":
            return _boards()
        for kind in Kind:
            if plain(word) in map(plain, registry.installed(kind)):
                return _details(*registry.load(kind, word))
    kinds = {kind.word: kind for kind in Kind}
    kind = kinds[match_name("kind of plug-in", word, kinds)]
    if name is None:
        return _summaries(kind)
    return _details(*registry.find(kind, parse_item(name)))


def _names() -> str:
    """Loads no plug-in, so it is quick and cannot be broken by one."""
    lines = []
    for kind in Kind:
        names = registry.installed(kind)
        lines.append(_wrap(" ".join(names), f"{kind.word:12}"))
        for message in filter(None, (registry.conflict(kind, name) for name in names)):
            logger.warning("%s", message)
    lines.append(_wrap(" ".join(shipped()), f"{'boards':12}"))
    return "\n".join([*lines, "", "For more: fedbench list methods, or fedbench list methods NAME"])


def _boards() -> str:
    from ..results.suite_file import SuiteFile  # it loads NumPy, which other lists do without

    titles = [(name, SuiteFile(folder).heading.title) for name, folder in shipped().items()]
    return tabulate(titles, tablefmt="plain")


def _summaries(kind: Kind) -> str:
    names = registry.installed(kind)
    width = max(map(len, names), default=0) + 2
    lines = []
    for name in names:
        try:
            summary = registry.load(kind, name)[1].summary()
        except InputError as error:
            logger.warning("%s", error)
            summary = "(unusable: see the warning)"
        lines.append(_wrap(summary or "-", name.ljust(width)))
    return "\n".join(lines)


def _details(name: str, cls: type[Plugin]) -> str:
    blocks = [f"{name}: {cls.description()}"]
    if cls.params:
        lines, widths = parameter_lines(cls), [20, 12, 18, 46]
        blocks.append(
            tabulate(lines, PARAMETER_HEADERS, disable_numparse=True, maxcolwidths=widths)
        )
    blocks += [_wrap(text, f"{label}: ") for label, text in credits(cls).items()]
    if cls.departures:
        blocks.append("\n".join(["Deviations:", *(_wrap(text, "- ") for text in cls.departures)]))
    return "\n\n".join(blocks)


def credits(cls: type[Plugin]) -> dict[str, str]:
    texts = {
        "Marks": ", ".join(getattr(cls, "marks", ())),
        "Citation": cls.citation,
        "Licence": getattr(cls, "licence", ""),
    }
    return {label: text for label, text in texts.items() if text}


def parameter_lines(cls: type[Plugin]) -> list[list[str]]:
    return [_parameter(key, declared) for key, declared in cls.params.items()]


def _parameter(name: str, declared: Param) -> list[str]:
    default = "-" if declared.default is None else show(declared.default)
    return [
        name,
        "required" if declared.required else default,
        ", ".join(map(show, declared.search)) or "-",
        "; ".join(filter(None, (declared.doc, declared.allowed))) or "-",
    ]


def _wrap(text: str, label: str) -> str:
    indent = " " * len(label)
    whole_words = TextWrapper(100, label, indent, break_long_words=False, break_on_hyphens=False)
    return whole_words.fill(text)
