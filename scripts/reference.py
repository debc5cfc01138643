"""MkDocs hooks that make the home page from the README, the reference, and the boards' pages."""

import html
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from tabulate import tabulate
from typer.testing import CliRunner

import fedbench.testing
from fedbench.cli import app
from fedbench.plugins import registry
from fedbench.plugins.plugin import Kind
from fedbench.reports.catalogue import PARAMETER_HEADERS, credits, parameter_lines
from fedbench.results.locate import shipped

ROOT = Path(__file__).parents[1]
BESIDE_DOCS = r"LICENSE|C[A-Z]+\.\w+"
BOARDS = "leaderboards/README.md"


def on_config(config: MkDocsConfig) -> None:
    methods = [f"reference/methods/{name}.md" for name in registry.built_in(Kind.METHODS)]
    others = [path for path, _ in reference() if path not in methods]
    config["nav"] += [
        {"Leaderboards": BOARDS},
        {"Reference": others},
        {"Method reference": methods},
    ]


def on_files(files: Files, config: MkDocsConfig) -> None:
    readme = (ROOT / "README.md").read_text(encoding="utf-8").replace("](docs/", "](")
    home = re.sub(rf"\[([^]]+)]\(({BESIDE_DOCS})\)", r"\1", readme)
    for path, text in [("index.md", home), *reference(), *boards()]:
        files.append(File.generated(config, path, content=text))


def on_page_markdown(markdown: str, **_: object) -> str:
    """Mend the links to what lies beside the manual in a clone, and within it or nowhere here."""
    markdown = markdown.replace("](../leaderboards/", "](leaderboards/")
    markdown = markdown.replace("](../README.md", "](index.md")
    return re.sub(rf"\[([^]]+)]\(\.\./({BESIDE_DOCS})(#[\w-]+)?\)", r"\1", markdown)


def boards() -> Iterator[tuple[str, str]]:
    """Their overview, and each as the page that `fedbench report` makes."""
    index = (ROOT / BOARDS).read_text(encoding="utf-8").replace("](../docs/", "](../")
    index = index.replace("](../README.md", "](../index.md")
    yield BOARDS, index.replace("/leaderboard.md)", ".html)")
    for name in shipped():
        yield f"leaderboards/{name}.html", report_page(name)


@cache
def report_page(board: str) -> str:
    """Kept, since `mkdocs serve` builds the site anew after every edit."""
    return fedbench.report(board, format="html")


def reference() -> Iterator[tuple[str, str]]:
    yield "reference/commands.md", page("# Commands", *map(command, command_names()))
    names = [f"fedbench.{name}" for name in dir(fedbench)]  # `__all__` leaves out `list`
    names += [f"fedbench.testing.{name}" for name in fedbench.testing.__all__]
    yield "reference/api.md", page("# Python API", *(f"::: {name}" for name in names))
    for kind in Kind:
        if kind is Kind.METHODS:
            for name in registry.built_in(kind):
                yield f"reference/methods/{name}.md", plugin(kind, name, "#")
        else:
            sections = (plugin(kind, name, "##") for name in registry.built_in(kind))
            yield f"reference/{kind.word}.md", page(f"# {kind.value.capitalize()}s", *sections)


def command_names() -> list[str]:
    return [str(each.name) for each in app.registered_commands]


def command(name: str) -> str:
    text = (
        CliRunner().invoke(app, [name, "--help"], prog_name="fedbench", terminal_width=100).stdout
    )
    return f"## {name}\n\n```text\n{text}```"


def plugin(kind: Kind, name: str, heading: str) -> str:
    _, cls = registry.load(kind, name)
    lines = [[f"`{key}`", *map(text, rest)] for key, *rest in parameter_lines(cls)]
    return page(
        f"{heading} {name}",
        text(cls.description()),
        tabulate(lines, PARAMETER_HEADERS, "github", disable_numparse=True) if lines else "",
        *(f"**{label}:** {text(value)}" for label, value in credits(cls).items()),
        "**Deviations:**" if cls.departures else "",
        "\n".join(f"- {text(each)}" for each in cls.departures),
    )


def text(plain: str) -> str:
    """Formulas are full of characters that Markdown would take for its own."""
    return re.sub(r"[*_|\[]", lambda found: f"&#{ord(found[0])};", html.escape(plain, quote=False))


def page(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))
