"""Client-level differential privacy."""

import logging
import warnings
from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor

from ..errors import InputError
from ..plugins.params import param
from ..plugins.plugin import Kind, Plugin
from ..seeds import Rng
from .server import Server
from .weights import Weights

SERVER_HOOKS = ("setup", "round", "train_all", "train", "download", "aggregate", "scored")


class Privacy(Plugin):
    """Clips each client's update, and adds Gaussian noise to their sum.

    The global models of all rounds together are (epsilon, delta)-differentially private towards
    adding or removing one client. Each client joins a round by a coin of its own, and the sum is
    divided by the expected number of participants. The server is trusted.
    """

    plugin_kind = Kind.PRIVACY
    citation = (
        "McMahan, Ramage, Talwar and Zhang. Learning Differentially Private Recurrent Language "
        "Models. ICLR 2018. The Renyi accountant is that of Opacus (Yousefpour et al., 2021)."
    )
    departures = ("Clients weigh alike, whatever --averaging says, since sizes are private.",)
    bare_parameter = "epsilon"

    epsilon: float = param(8.0, above=0, maximum=1000, doc="for the whole run")
    delta: float = param(1e-5, above=0, below=1, doc="should be far below 1 / clients")
    clip: float = param(0.5, above=0, doc="longest update of a client")

    def multiplier(self, participation: float, rounds: int) -> float:
        """The noise's standard deviation over `clip`."""
        return _multiplier(self.epsilon, self.delta, participation, rounds)

    def noisy_sum(
        self, updates: Sequence[Tensor], like: Tensor, multiplier: float, rng: Rng
    ) -> Tensor:
        total = torch.as_tensor(rng.normal(0, multiplier * self.clip, len(like)), dtype=like.dtype)
        for update in updates:
            if (length := update.norm()).isfinite():  # NaN would give its sender away
                total += update * (self.clip / length.clamp(min=self.clip))
        return total


def private_round(server: Server, privacy: Privacy, participation: float, rng: Rng) -> None:
    """Takes the place of FedAvg's round. One without participants adds its noise all the same."""
    coins = rng.random(len(server.peers)) < participation
    peers = [peer for peer in server.peers if coins[peer.id] and peer.weight]
    start = server.weights
    updates = [(Weights(start | each) - start).flatten() for each in server.train_all(peers)]
    multiplier = privacy.multiplier(participation, server.clock.rounds)
    total = privacy.noisy_sum(updates, start.flatten(), multiplier, rng)
    server.weights = start + start.unflatten(total / (participation * len(server.peers)))
    clipped = [bool(update.norm() > privacy.clip) for update in updates]
    server.log(noise_multiplier=multiplier, share_clipped=sum(clipped) / max(1, len(clipped)))


def is_covered(server: type[Server]) -> bool:
    """Whether the server asks for nothing but weights, and only averages them."""
    return all(getattr(server, hook) is getattr(Server, hook) for hook in SERVER_HOOKS)


@cache
def _multiplier(epsilon: float, delta: float, participation: float, rounds: int) -> float:
    # On import, which takes a second, Opacus sets up the root logger unless that has a handler.
    logging.root.addHandler(guard := logging.NullHandler())
    from opacus.accountants.utils import get_noise_multiplier

    logging.root.removeHandler(guard)
    try:
        with warnings.catch_warnings(action="ignore"):  # that more orders might give less noise
            found = get_noise_multiplier(
                target_epsilon=epsilon,
                target_delta=delta,
                sample_rate=participation,
                steps=rounds,
                accountant="rdp",
                epsilon_tolerance=epsilon / 1000,
            )
    except ValueError:
        raise InputError(f"no noise gives an epsilon of {epsilon:g}. Allow a larger one.") from None
    return float(found)
