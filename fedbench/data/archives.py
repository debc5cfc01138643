"""Takes named files out of a zip archive, in memory."""

import io
import stat
import zlib
from collections.abc import Sequence
from pathlib import PureWindowsPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from .download import LARGEST, DownloadError


def unpack(origin: str, content: bytes, names: Sequence[str]) -> list[bytes]:
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            # Nothing is written under a member's own name, but such an archive is not upstream's.
            for member in filter(_points_outside, archive.infolist()):
                raise DownloadError(
                    f"{origin} holds {member.filename!r}, which points outside its folder, so "
                    "it was refused"
                )
            for name in sorted(set(names) - set(archive.namelist())):
                raise DownloadError(f"{origin} lacks {name}, so it was refused")
            if sum(archive.getinfo(name).file_size for name in names) > LARGEST:
                raise DownloadError(f"{origin} would unpack to over 1 GB, so it was refused")
            return [archive.read(name) for name in names]
    except (BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError):
        is_page = content.lstrip().startswith(b"<")
        fault = "is a web page, not the data" if is_page else "is cut short or damaged"
        raise DownloadError(f"{origin} {fault}, so it was refused") from None


def _points_outside(member: ZipInfo) -> bool:
    path = PureWindowsPath(member.filename)  # which knows both kinds of slash, and drives
    return bool(path.anchor) or ".." in path.parts or stat.S_ISLNK(member.external_attr >> 16)
