"""What `--save` keeps of a run's selected round, as plain arrays in an .npz file."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

WEIGHTS, SUSPECTS = "weights/", "suspects/"


@dataclass(frozen=True, eq=False)
class Saved:
    nodes: NDArray[Any]
    """Node ids, client by client. A node that several clients hold comes once for each."""
    clients: NDArray[Any]
    """Who made each prediction."""
    classes: NDArray[Any]
    """Their names in a user's graph, and else their numbers."""
    probabilities: NDArray[Any]
    """A row for each of `nodes`, and a column for each of `classes`."""
    weights: dict[str, NDArray[Any]]
    """By parameter name; for personal models, by `<client>/<parameter name>`."""
    suspects: dict[str, NDArray[Any]] | None = None
    """Columns on the training labels that the method doubts, most suspect first, if it says."""
    offset: NDArray[Any] | None = None
    """What `--balance` added to the model's logits."""

    def to_bytes(self) -> bytes:
        arrays: dict[str, Any] = {WEIGHTS + name: array for name, array in self.weights.items()}
        arrays |= {"nodes": self.nodes, "clients": self.clients, "classes": self.classes}
        arrays |= {SUSPECTS + name: array for name, array in (self.suspects or {}).items()}
        arrays |= {} if self.offset is None else {"offset": self.offset}
        buffer = io.BytesIO()
        np.savez(buffer, probabilities=self.probabilities, **arrays)
        return buffer.getvalue()

    @classmethod
    def read(cls, path: Path) -> Self:
        with np.load(path, allow_pickle=False) as file:
            weights, suspects = (
                {name.removeprefix(part): file[name] for name in file if name.startswith(part)}
                for part in (WEIGHTS, SUSPECTS)
            )
            nodes, clients, classes = file["nodes"], file["clients"], file["classes"]
            chances, offset = file["probabilities"], file.get("offset")
            return cls(nodes, clients, classes, chances, weights, suspects or None, offset)
