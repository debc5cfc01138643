"""Jobs as bytes for a worker, and what comes back. Importing this loads no torch."""

import pickle
from dataclasses import dataclass, field, replace
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...plugins import registry
from ...plugins.choice import Choice
from ...plugins.fingerprint import is_library, source_files
from ...plugins.pickling import carried_name, pack

if TYPE_CHECKING:
    from ...planning.job import Job

BUILT_IN = ("fedbench", "fedbench_methods", "fedbench_datasets", "fedbench_noise")


@dataclass(frozen=True)
class Parcel:
    """A job without its graph, which a worker keeps from one job to the next."""

    job: bytes
    graph_id: int
    files: dict[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class Fault:
    """Why a worker returned no record."""

    message: str
    is_unfit: bool = False
    """Whether the worker lacks the right code or device, so that every run would fail on it."""


def parcel_of(job: "Job", files: dict[Path, bytes] | None = None) -> Parcel:
    """`files` go along, for a worker that does not share this disk."""
    names = {path: carried_name(path) for path in files or {}}
    bare = replace(job, scenario=replace(job.scenario, graph=None))  # type: ignore[arg-type]
    carried = {names[path]: content for path, content in (files or {}).items()}
    return Parcel(pack(bare, names), id(job.scenario.graph), carried)


def graph_of(job: "Job") -> bytes:
    return pickle.dumps(job.scenario.graph)


def files_of(job: "Job") -> list[Path]:
    choices = job.method, job.backbone, *job.training.choices.values()
    return [path for choice in choices for path in _files_of(choice)]


def _files_of(choice: Choice[Any]) -> list[Path]:
    """The files that its values name and, unless it is installed, its code."""
    paths = [
        value.resolve() for value in choice.plugin.values().values() if isinstance(value, Path)
    ]
    if registry.name_of(type(choice.plugin)) is None:
        paths += [choice.file.resolve()] if choice.file else []
        paths += filter(_is_the_users, source_files(type(choice.plugin)))
    return paths


def _is_the_users(path: Path) -> bool:
    built_in = (Path(str(resources.files(name))).resolve() for name in BUILT_IN)
    return not is_library(path) and not any(map(path.is_relative_to, built_in))
