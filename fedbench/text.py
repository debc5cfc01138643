"""Users' text files, and TOML that they may edit."""

import codecs
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from bs4 import UnicodeDammit
from tomlkit.items import Array, Item

from .errors import InputError

LONGEST_ARRAY = 80
"""In characters. A longer one is written with an entry on each line."""


def read_text(path: Path, encoding: str | None = None) -> str:
    """Return the text, in the given encoding, its byte-order mark's, UTF-8 or Windows-1252."""
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}). Check the path.") from None
    if raw in (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return ""  # UnicodeDammit would warn that it cannot decode an empty text
    given = [encoding] if encoding else []
    text = UnicodeDammit(raw, given, user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError(
            f"{path} is not a text file, or is UTF-16 without a byte-order mark. Save it as UTF-8 "
            "text, or give a graph a key such as encoding=utf-16-le."
        )
    return text


def read_lines(path: Path, encoding: str | None = None) -> str:
    """Return the text with plain line ends, less the marks that editors leave at its two ends."""
    text = read_text(path, encoding).strip("\ufeff\x1a")
    return re.sub(r"\r\r*\n?", "\n", text)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_lines(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Repair that line.") from None


def toml_text(values: Mapping[str, Any]) -> str:
    """Return the values as a TOML document."""
    return tomlkit.dumps({key: toml_item(each) for key, each in values.items()})


def toml_item(value: Any) -> Item:
    """Return the value as a part of a TOML document, with long arrays broken into lines."""
    if isinstance(value, Mapping):
        value = {key: toml_item(each) for key, each in value.items()}
    item: Item = tomlkit.item(value)
    if isinstance(item, Array):
        item.multiline(len(item.as_string()) > LONGEST_ARRAY)
    return item
