"""The client, which trains on its own holding."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.optim import Optimizer

from ..models.graph import Graph
from ..models.kernels.supervised import Supervisor
from ..models.model import Model, Output
from ..models.streams import TorchStream
from ..seeds import Rng
from .clock import Clock
from .holding import Holding, TrueNoise
from .journal import Journal
from .weights import Weights

if TYPE_CHECKING:
    from .method import Method


class Client:
    """FedAvg's client. Subclasses override its hooks, and create their state in `setup`."""

    def __init__(
        self,
        *,
        id: int,
        method: "Method",
        holding: Holding,
        model: Model,
        make_optimizer: Callable[[Iterable[Tensor]], Optimizer],
        clock: Clock,
        rng: Rng,
        journal: Journal,
    ) -> None:
        self.id = id
        self.method = method
        self.graph = holding.graph
        self.labels = holding.labels
        self.ids = holding.ids
        """Each node's number in the data set."""
        self.model = model
        self.received = Weights.of(model)
        """The latest download; before any, the common initial weights."""
        self.make_optimizer = make_optimizer
        """Makes a new optimiser, with the run's settings, for some parameters."""
        self.optimizer = make_optimizer(model.parameters())
        self.clock = clock
        self.rng = rng
        """For the method's own draws. Dropout uses another stream, so these never move it."""
        self._true_noise = holding.true_noise
        self._journal = journal
        self._supervisor = Supervisor()

    def setup(self) -> None:
        """Runs once, before the server's set-up."""

    def receive(self, weights: Weights) -> None:
        self.received = weights
        weights.load_into(self.model)

    def fit(self) -> Weights:
        """Trains, and returns the upload."""
        self.train()
        return Weights.of(self.model)

    def train(self) -> None:
        """Takes the round's local steps."""
        self.model.train()
        differentiate = self._shortcut() or self._differentiate
        for step in range(self.clock.steps):
            self.clock.step = step
            for group in self.optimizer.param_groups:
                for parameter in group["params"]:
                    parameter.grad = None
            objective = differentiate()
            self.adjust_gradients()
            self.optimizer.step()
            self.log(loss=objective)
        self.clock.step = 0

    def _shortcut(self) -> Callable[[], Tensor] | None:
        """A faster `_differentiate`, if the client keeps the plain cross-entropy."""
        if [getattr(hook, "__func__", None) for hook in (self.objective, self.loss)] != _PLAIN:
            return None
        return self._supervisor.step_for(self.model, self.graph, self.labels.nodes, self.labels.y)

    def _differentiate(self) -> Tensor:
        """Gives the parameters their gradients, and returns the objective."""
        objective = self.objective()
        if not isinstance(objective, Tensor):
            raise TypeError(f"{type(self).__name__}'s `loss` or `objective` returned no tensor")
        objective.backward()
        return objective

    def objective(self) -> Tensor:
        """What one local step descends. Override it to run the model on other graphs."""
        return self.loss(self.model(self.graph))

    def loss(self, out: Output) -> Tensor:
        """The mean cross-entropy on the training nodes; 0 if there are none."""
        logits = out.logits.index_select(0, self.labels.nodes)
        return cross_entropy(logits, self.labels.y) if len(self.labels) else logits.sum()

    def adjust_gradients(self) -> None:
        """Runs between the backward pass and the optimiser's step."""

    def predict(self, model: Model) -> Tensor:
        """Finite logits or log-probabilities, the client's own nodes first. Must change nothing."""
        return model(self.graph).logits

    def infer(self, graph: Graph | None = None) -> Output:
        """The current model's output without dropout or gradients, by default on the own graph."""
        was_training = self.model.training
        self.model.eval()
        with torch.no_grad():
            out = self.model(graph or self.graph)
        self.model.train(was_training)
        return out

    def own_draws(self) -> AbstractContextManager[None]:
        """Within it, torch draws from `rng`, and so leaves the run's dropout masks as they are."""
        return TorchStream(self.rng).active()

    @cached_property
    def unlabelled(self) -> Tensor:
        """The rows of the graph that have no training label."""
        is_training = torch.zeros(len(self.ids), dtype=torch.bool)
        is_training[self.labels.nodes] = True
        return (~is_training).nonzero().flatten()

    @property
    def true_noise(self) -> TrueNoise:
        if self._true_noise is None:
            raise PermissionError("true_noise needs Oracle.TRUE_NOISE in the method's oracles()")
        return self._true_noise

    def log(self, **values: object) -> None:
        """Records numbers or arrays. Those of one name and round are averaged."""
        self._journal.log(values)

    def flag(self, suspect: Tensor, posterior: Tensor | None = None) -> None:
        """Says which training labels look wrong now, as a mask over `labels.nodes`.

        `posterior` gives each of those nodes' chance of each class. With it, `--save` lists the
        suspects and their likelier labels.
        """
        if suspect.dtype != torch.bool or suspect.shape != self.labels.nodes.shape:
            raise ValueError("flag() takes one True or False for each of labels.nodes")
        if posterior is not None:
            if posterior.shape != (len(self.labels), self.labels.classes):
                raise ValueError("flag() takes a posterior with a row for each of labels.nodes")
            self._journal.posteriors[self.id] = posterior[suspect].numpy(force=True)
        else:
            self._journal.posteriors.pop(self.id, None)
        self._journal.flagged_nodes[self.id] = self.labels.nodes[suspect].numpy(force=True)
        self.log(flagged_nodes=len(self._journal.flagged_nodes[self.id]))


_PLAIN = [Client.objective, Client.loss]
