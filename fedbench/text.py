"""Users' text files."""

import re
import tomllib
from pathlib import Path
from typing import Any

from bs4 import UnicodeDammit

from .errors import InputError


def read_text(path: Path, encoding: str | None = None) -> str:
    """In the encoding that is given, that a byte-order mark names, UTF-8 or Windows-1252."""
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}). Check the path.") from None
    given = [encoding] if encoding else []
    text = UnicodeDammit(raw, given, user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError(
            f"{path} is not a text file, or is UTF-16 without a byte-order mark. Save it as UTF-8 "
            "text, or give a graph a key such as encoding=utf-16-le."
        )
    return text


def read_lines(path: Path, encoding: str | None = None) -> str:
    """The text with plain line ends, and without the marks that editors leave at its two ends."""
    text = read_text(path, encoding).strip("\ufeff\x1a")
    return re.sub(r"\r\r*\n?", "\n", text)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_lines(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Repair that line.") from None
