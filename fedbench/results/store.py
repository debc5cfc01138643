"""A results folder: one record per run, and the files that are derived from them."""

import json
import logging
import tempfile
import time
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import tomli_w

from ..specs.errors import InputError, describe
from ..specs.files import write_atomically
from .record import FORMAT, Record, Row
from .saved import Saved

logger = logging.getLogger("fedbench")


class Store:
    def __init__(self, folder: Path) -> None:
        """Reads what the folder holds. Nothing is created until something is written."""
        self.folder = folder
        self._rows: dict[tuple[str, str], tuple[int, Row]] = {}
        self._suite = self._read_toml("suite.toml")
        self._methods = self._read_toml("methods.toml")
        self._check_ownership()
        self._check_format(self._suite.get("format", FORMAT))
        for path in sorted((folder / "runs").glob("*.json")):
            try:
                written, record = self._read(path)
            except InputError:
                raise
            except (OSError, ValueError, LookupError, TypeError) as error:
                logger.warning("%s is damaged and is left out (%s).", path, describe(error))
            else:
                self._rows[record.row.key, record.row.fingerprint] = written, record.row

    def check_writable(self) -> None:
        with self._writing():
            for folder in (self.folder, self.folder / "runs"):
                folder.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()

    def finished(self, key: str, fingerprint: str) -> Record | None:
        """The stored result of exactly this run and code. A failed run is no result."""
        _, row = self._rows.get((key, fingerprint), (0, None))
        if row is None or row.status == "failed":
            return None
        return self.record(row)

    def record(self, row: Row) -> Record:
        return self._read(self._path(row))[1]

    def has_saved(self, row: Row) -> bool:
        return self._path(row).with_suffix(".npz").is_file()

    def saved(self, row: Row) -> Saved | None:
        path = self._path(row).with_suffix(".npz")
        try:
            return Saved.read(path) if self.has_saved(row) else None
        except (OSError, EOFError, ValueError, KeyError, BadZipFile):
            raise InputError(f"{path} is damaged. Delete it, and run again with --save.") from None

    def save(self, record: Record) -> Record:
        """Returns the record without its arrays, which are on disk from now on."""
        path, written = self._path(record.row), time.time_ns()
        if record.saved:
            with self._writing():
                write_atomically(path.with_suffix(".npz"), record.saved.to_bytes())
        record = replace(record, saved=None)
        fields = {name: value for name, value in asdict(record).items() if name != "saved"}
        self.write(path, json.dumps({"written": written, **fields}))
        self._rows[record.row.key, record.row.fingerprint] = written, record.row
        return record

    def rows(self) -> tuple[list[Row], list[Row]]:
        """The current rows, and those that another version of their code has superseded."""
        by_age = [row for _, row in sorted(self._rows.values(), key=lambda entry: entry[0])]
        newest = {(row.setting, row.method): _version(row) for row in by_age}
        newest_shared = {row.setting: row.setting_fingerprint for row in by_age}
        current: list[Row] = []
        superseded: list[Row] = []
        for row in sorted(by_age, key=lambda row: row.order):
            is_current = _version(row) == newest[row.setting, row.method]
            is_current &= row.setting_fingerprint == newest_shared[row.setting]
            (current if is_current else superseded).append(row)
        return current, superseded

    @property
    def grids(self) -> Sequence[Mapping[str, Any]]:
        return list(self._suite.get("grid", []))

    def describe(self, grid: Mapping[str, Any], methods: Mapping[str, Any]) -> None:
        """Adds a grid to suite.toml, and its methods to methods.toml."""
        grids = self.grids if grid in self.grids else [*self.grids, grid]
        self._suite |= {"format": FORMAT, "grid": grids}
        self._methods |= methods
        self.write(self.folder / "suite.toml", tomli_w.dumps(self._suite))
        self.write(self.folder / "methods.toml", tomli_w.dumps(dict(sorted(self._methods.items()))))

    def write(self, path: Path, text: str) -> None:
        with self._writing():
            write_atomically(path, text.encode(errors="backslashreplace"))

    def _path(self, row: Row) -> Path:
        return self.folder / "runs" / f"{row.key}-{row.fingerprint}.json"

    def _read(self, path: Path) -> tuple[int, Record]:
        fields = json.loads(path.read_bytes())
        self._check_format(fields["row"]["format"])
        written = int(fields.pop("written"))
        return written, Record(**fields | {"row": Row(**fields["row"])})

    def _read_toml(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        try:
            return tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot read {path} ({describe(error)}). Repair it, or choose another --out."
            ) from None

    def _check_ownership(self) -> None:
        """The tables are rebuilt from the records, which would erase any that have none."""
        if not (self.folder / "runs").is_dir():
            for name in ("results.csv", "leaderboard.md"):
                if (self.folder / name).exists():
                    raise InputError(
                        f"{self.folder / name} has no runs/ folder beside it, so writing there "
                        "would lose its content. Move it, or choose another --out."
                    )

    def _check_format(self, found: object) -> None:
        if found != FORMAT:
            raise InputError(
                f"{self.folder} holds results of format {found}, and this fedbench reads format "
                f"{FORMAT}. Upgrade fedbench, or choose another --out."
            )

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = "a file is in the way" if isinstance(error, FileExistsError) else error.strerror
            raise InputError(
                f"cannot write to the output folder {self.folder} ({cause}). Choose another --out."
            ) from None


def _version(row: Row) -> tuple[str, object]:
    return row.fingerprint, row.parameters["method"]
