"""A method: its parameters, and the classes that play client and server."""

from collections.abc import Mapping
from enum import Enum
from typing import Any, ClassVar

from torch import Tensor
from torch.nn.functional import cross_entropy

from ..data.scenario import ALL_TASKS, Task
from ..errors import InputError, plain
from ..models.factory import ModelFactory
from ..models.model import Ability, Model
from ..plugins.params import param
from ..plugins.plugin import Kind, Plugin
from .batched_client import BatchedClient
from .client import Client
from .optimizers import Optimizer
from .server import Server
from .weights import Weights, named_tensors

SHARES_DATA = "shares data"


class Oracle(Enum):
    """Knowledge that no real federation has. A method that takes any is marked and unranked."""

    TRUE_NOISE = "each client may read `true_noise`"
    UNCUT_GRAPH = "one client holds the whole graph and all observed training labels"


class Method(Plugin):
    """A method's parameters, and what it declares about itself. Without overrides, it is FedAvg.

    A method is frozen, so state belongs to its client and its server. Many methods need neither:
    `loss`, `penalty` and `is_shared` change the training of the default, batched client.
    """

    plugin_kind = Kind.METHODS
    client: ClassVar[type[Client]] = BatchedClient
    """A class derived from `BatchedClient`, or from `Client` if it must train alone."""
    server: ClassVar[type[Server]] = Server
    """A class derived from `Server`."""
    paper_name: ClassVar[str] = ""
    """For pages, figures and LaTeX, if the class's name will not do. It is not inherited."""
    marks: ClassVar[tuple[str, ...]] = ()
    """Tags that are shown beside the name in every table, such as "reimplementation"."""
    shares_data: ClassVar[bool] = False
    """That features or edges leave a client. Tables mark it, and `fit` and `deploy` refuse it."""
    personal: ClassVar[bool] = False
    """That clients predict with more of their own than their graph, even under one model."""
    forgeable: ClassVar[bool] = True
    """False if clients shape a common model by other messages than the weights that `fit` returns.

    An attack on uploads is then refused, since it would miss them and harm nothing.
    """
    ignores: ClassVar[tuple[str, ...]] = ()
    """Settings that do nothing for it, such as "averaging". If one is given, its row is marked.

    Those for which it has a value of its own, such as `lr`, need not be named.
    """
    tasks: ClassVar[tuple[Task, ...]] = ("node",)
    """`ALL_TASKS`, if it only ever takes the rows of `out` as rows, and never as nodes."""

    nested: ClassVar[Mapping[str, type[Plugin]]] = {"optimizer": Optimizer}
    newer: ClassVar[tuple[str, ...]] = ("optimizer", "local_steps")
    parameter_may_hide: ClassVar[tuple[str, ...]] = ("loss", "penalty")

    optimizer: str | None = param(None, doc="the clients' optimiser, in place of --optimizer")
    lr: float | None = param(None, above=0, doc="learning rate, in place of --lr")
    weight_decay: float | None = param(None, minimum=0, doc="in place of --weight-decay")
    local_steps: int | None = param(
        None, minimum=1, maximum=100_000, doc="steps in a round, in place of --local-steps"
    )

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # The mark and the declaration are one fact, so that no table can show what is not obeyed.
        marks = cls.marks if isinstance(cls.marks, tuple | list) else ()
        if any(plain(str(mark)) == plain(SHARES_DATA) for mark in marks):
            cls.shares_data = True
        elif cls.shares_data:
            cls.marks = (SHARES_DATA, *marks)

    def loss(self, logits: Tensor, y: Tensor) -> Tensor:
        """Return a loss for each row, by default the cross-entropy.

        It runs once in each local step, on the rows of many clients together. So each row's loss
        may depend on that row alone. A client descends the mean over its own rows.

        Args:
            logits: Rows by classes.
            y: Each row's observed class, or its soft target if the client gives `Targets`.
        """
        return cross_entropy(logits, y, reduction="none")

    def penalty(self, weights: Weights, received: Weights) -> Tensor | None:
        """Return a penalty on one client's weights, such as a proximal term, or None for none.

        It runs in each local step, for all clients at once under `torch.vmap`. One that branches on
        a tensor's value, or sums in place, is called for each client instead, which is slower.

        Args:
            weights: The client's present values of the tensors that it was sent.
            received: Its latest download.
        """
        return None

    def is_shared(self, name: str) -> bool:
        """Return whether the model's tensor of that name is sent, or stays on each client.

        It runs before training. A client is scored with its own private tensors.
        """
        return True

    def shared_names(self, model: Model) -> set[str]:
        """Return the names of the shared tensors. Override it where a name alone does not tell."""
        return set(filter(self.is_shared, named_tensors(model)))

    def _hook(self, name: str) -> Any:
        """Return `loss` or `penalty`, or the default if a parameter has taken that name."""
        return own if callable(own := getattr(self, name)) else getattr(Method, name).__get__(self)

    @classmethod
    def check_class(cls) -> None:
        super().check_class()
        for name, base in (("client", Client), ("server", Server)):
            role = getattr(cls, name)
            if not (isinstance(role, type) and issubclass(role, base)):
                raise InputError(f"`{name}` must be a class derived from fedbench.{base.__name__}.")
            for key, value in vars(cls).items():
                if (
                    role is getattr(Method, name)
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
        """Return the model that is trained. Override it for twin models, heads or masks.

        It runs before training, and all clients start from copies of the result. A model class of
        the method's own has no batched form, so its clients take their steps one by one.

        Args:
            backbone: Each call of it returns a new network of the kind that `--backbone` names.
        """
        return backbone()

    def optimizer_on_server(self) -> str | None:
        """Return an item, such as "adam:lr=0.01", that takes the place of `--server-optimizer`."""
        return None

    def check_clients(self, participants: int) -> None:
        """Raise `InputError` if so many clients a round will not do. It runs before training."""

    def check_attackers(self, participants: int, attackers: int) -> None:
        """Raise `InputError` if it is a defence that cannot work against so many in a round.

        It runs before training, under an attack.
        """

    def needs(self) -> set[Ability]:
        """Return what the backbone must support. This is checked before any training."""
        return set()

    def uses_cut_edges(self) -> bool:
        """Return whether clients may read `cut_edges`. Tables then mark the method."""
        return False

    def oracles(self) -> set[Oracle]:
        """Return the knowledge that the method is given, though no real federation has it."""
        return set()
