"""Files on disk: read as text, and written so that they are either whole or absent."""

import codecs
import os
import re
import tomllib
from pathlib import Path
from typing import Any
from uuid import uuid4

from .errors import InputError

SCRATCH = ".fedbench-*.tmp"
"""Matches what a killed process may leave."""


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(SCRATCH.replace("*", uuid4().hex))
    try:
        with scratch.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_output(path: Path, content: bytes) -> None:
    """To a place that the user named."""
    try:
        write_atomically(path.expanduser(), content)
    except OSError as error:
        raise InputError(f"cannot write {path} ({error.strerror}). Choose another path.") from None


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
