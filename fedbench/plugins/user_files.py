"""Imports a user's Python file as it is on disk now, with the helpers that lie beside it."""

import importlib
import sys
from hashlib import sha256
from pathlib import Path
from types import ModuleType

from .fingerprint import in_engine, is_library


def import_file(path: Path) -> ModuleType:
    path = path.resolve()
    _forget_helpers(path.parent)
    module = ModuleType(f"{path.stem}_{sha256(bytes(path)).hexdigest()[:8]}")
    module.__file__, folder = str(path), str(path.parent)
    sys.modules[module.__name__] = module
    sys.path.insert(0, folder)
    # Python would take cached bytecode for a helper that was edited twice within a second.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    finally:
        sys.dont_write_bytecode = before
        sys.path.remove(folder)
    if folder not in sys.path:
        sys.path.append(folder)  # for imports inside functions; last, so that it shadows nothing
    return module


def _forget_helpers(folder: Path) -> None:
    """So that neither an older version nor another folder's `utils` is used."""
    names = {entry.name.removesuffix(".py") for entry in folder.iterdir()} - {"__main__"}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in names and not in_engine(name):
            file = getattr(module, "__file__", None) or next(
                iter(getattr(module, "__path__", ())), None
            )
            if file and not is_library(Path(file)):
                del sys.modules[name]
    importlib.invalidate_caches()
