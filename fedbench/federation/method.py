"""A method: its parameters, and the classes that play client and server."""

from enum import Enum
from typing import ClassVar

from ..data.scenario import ALL_TASKS, Task
from ..errors import InputError
from ..models.factory import ModelFactory
from ..models.model import Ability, Model
from ..plugins.params import param
from ..plugins.plugin import Kind, Plugin
from .client import Client
from .optimizers import Optimizer
from .server import Server


class Oracle(Enum):
    """Knowledge that no real federation has. A method that takes any is marked and unranked."""

    TRUE_NOISE = "each client may read `true_noise`"
    UNCUT_GRAPH = "one client holds the whole graph and all observed training labels"


class Method(Plugin):
    """Without overrides, this is FedAvg. State belongs to the client and the server."""

    plugin_kind = Kind.METHODS
    client: ClassVar[type[Client]] = Client
    server: ClassVar[type[Server]] = Server
    paper_name: ClassVar[str] = ""
    """For pages, figures and LaTeX, if the class's name will not do. It is not inherited."""
    marks: ClassVar[tuple[str, ...]] = ()
    """Shown beside the name in every table, such as "reimplementation" or "shares data"."""

    personal: ClassVar[bool] = False
    """That clients predict with more of their own than their graph, even under one model."""
    tasks: ClassVar[tuple[Task, ...]] = ("node",)
    """`ALL_TASKS`, if it only ever takes the rows of `out` as rows, and never as nodes."""

    nested: ClassVar = {"optimizer": Optimizer}
    newer: ClassVar[tuple[str, ...]] = ("optimizer",)

    optimizer: str | None = param(None, doc="the clients' optimiser, if not the table's")
    lr: float | None = param(None, above=0, doc="learning rate, if not the table's")
    weight_decay: float | None = param(None, minimum=0, doc="weight decay, if not the table's")

    @classmethod
    def check_class(cls) -> None:
        super().check_class()
        for name, base in (("client", Client), ("server", Server)):
            role = getattr(cls, name)
            if not (isinstance(role, type) and issubclass(role, base)):
                raise InputError(f"`{name}` must be a class derived from fedbench.{base.__name__}.")
            for key, value in vars(cls).items():
                if (
                    role is base
                    and key != name
                    and isinstance(value, type)
                    and issubclass(value, base)
                ):
                    raise InputError(
                        f"`{key}` would never be used. Write `{name} = {value.__name__}`."
                    )
        if not isinstance(cls.tasks, tuple | list) or not set(cls.tasks) <= set(ALL_TASKS):
            raise InputError(f"`tasks` must be a tuple of some of {ALL_TASKS}.")
        for name in ("needs", "oracles"):
            if not callable(getattr(cls, name)):
                raise InputError(f"`{name}` must be a method that returns a set.")

    def build(self, backbone: ModelFactory) -> Model:
        """The model that is trained and sent. Override it for twin models, heads or masks."""
        return backbone()

    def optimizer_on_server(self) -> str | None:
        """An item, such as "adam:lr=0.01", that takes the place of `--server-optimizer`."""
        return None

    def check_clients(self, participants: int) -> None:
        """Raises `InputError` if it cannot work with so many clients in a round."""

    def needs(self) -> set[Ability]:
        """What the backbone must support. This is checked before any training."""
        return set()

    def uses_cut_edges(self) -> bool:
        """Whether clients may read `cut_edges`. Tables then mark the method."""
        return False

    def oracles(self) -> set[Oracle]:
        return set()
