"""What methods, data sets, noise models, partitioners and backbones have in common."""

import inspect
from enum import Enum
from typing import ClassVar

from .params import Params


class Kind(Enum):
    """A kind of plug-in. Its entry-point group is `fedbench.<name in lower case>`."""

    METHODS = "method"
    DATASETS = "data set"
    NOISE = "noise model"
    PARTITIONS = "partition"
    BACKBONES = "backbone"

    @property
    def word(self) -> str:
        return self.name.lower()


class Plugin(Params):
    """Parameters with a description. The first line of the docstring is its summary."""

    kind: ClassVar[Kind]
    citation: ClassVar[str] = ""
    departures: ClassVar[tuple[str, ...]] = ()
    """Where this implementation differs from its source, or chooses where that is silent."""

    @classmethod
    def description(cls) -> str:
        text = inspect.cleandoc(cls.__doc__ or "")
        # A dataclass without a docstring is given its signature as one.
        return "" if text.startswith(f"{cls.__name__}(") else text

    @classmethod
    def summary(cls) -> str:
        return cls.description().partition("\n")[0]
