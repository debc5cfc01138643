"""Users' text files, however they were saved, and an order for users' names."""

import codecs
import re
import tomllib
from pathlib import Path
from typing import Any

from .errors import InputError

MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read_text(path: Path) -> str:
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}). Check the path.") from None
    if raw.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise InputError(f"{path} is a workbook or an archive, not text. Save it as plain text.")
    for encoding in _encodings(raw):
        try:
            text = raw.decode(encoding)
        except UnicodeError:
            continue
        if "\0" not in text:
            return text.lstrip("\ufeff").rstrip("\x1a")
    raise InputError(f"{path} is not a text file, or is damaged. Save it as UTF-8 text.")


def _encodings(raw: bytes) -> list[str]:
    for mark, encoding in MARKS.items():
        if raw.startswith(mark):
            return [encoding]
    # UTF-16 without a mark: every other byte of Latin text is zero.
    even, odd = raw[:400:2].count(0), raw[1:400:2].count(0)
    if max(even, odd) > len(raw[:400]) // 4:
        return ["utf-16-le" if odd > even else "utf-16-be"]
    return ["utf-8"] if raw.startswith(codecs.BOM_UTF8) else ["utf-8", "cp1252", "latin-1"]


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(re.sub(r"\r+\n?", "\n", read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Repair that line.") from None


def natural(text: str) -> tuple[str, str]:
    """A sort key under which `n2` comes before `n10`, and `0.25` before `0.5`."""
    return re.sub(r"(?<![0-9.])[0-9]+", lambda digits: digits[0].zfill(20), text.casefold()), text


def listed(names: list[str], most: int = 6) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
