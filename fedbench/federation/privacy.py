"""Client-level differential privacy."""

import logging
import math
import warnings
from functools import cache
from typing import Any

import torch
from scipy.special import log_ndtr, ndtr
from torch import Tensor

from ..plugins.params import param
from ..plugins.plugin import Kind, Plugin
from ..seeds import Rng
from .metrics_logger import MetricsLogger
from .uploads import UploadStep
from .weights import Weights

LEAST_ACCOUNTED_NOISE = 0.3
"""Below it, the numerical accountant is no longer accurate."""


class Privacy(Plugin):
    """Clips each client's update, and adds Gaussian noise to their sum.

    The global models of all rounds together are (epsilon, delta)-differentially private towards
    adding or removing one client's data. Each client joins a round by a coin of its own, and the
    sum is divided by the expected number of participants. The server is trusted.
    """

    plugin_kind = Kind.PRIVACY
    citation = (
        "McMahan, Ramage, Talwar and Zhang. Learning Differentially Private Recurrent Language "
        "Models. ICLR 2018. The PRV accountant is that of Opacus (Yousefpour et al., 2021)."
    )
    departures = ("Clients weigh alike, whatever --averaging says, since sizes are private.",)
    bare_parameter = "epsilon"

    epsilon: float = param(8.0, above=0, maximum=1000, doc="privacy budget of the whole run")
    delta: float = param(1e-5, above=0, below=1, doc="should be far below 1 / clients")
    clip: float = param(0.5, above=0, doc="longest update of a client")

    def multiplier(self, participation: float, rounds: int) -> float:
        """Return the noise's standard deviation over `clip`."""
        return _multiplier(self.epsilon, self.delta, participation, rounds)

    def clipped(self, update: Tensor) -> Tensor:
        """Return the update at a length of at most `clip`."""
        if not (length := update.norm()).isfinite():  # NaN would give its sender away
            return torch.zeros_like(update)
        shortened: Tensor = update * (self.clip / length.clamp(min=self.clip))
        return shortened


class PrivacyStep(UploadStep):
    """DP-FedAvg (McMahan et al., 2018, Algorithm 1), with its fixed denominator.

    It sums the clipped updates itself, so that no weighting by the server can raise one client's
    influence. A round without participants adds its noise all the same.
    """

    def __init__(
        self,
        privacy: Privacy,
        participation: float,
        rounds: int,
        clients: int,
        rng: Rng,
        metrics: MetricsLogger,
    ) -> None:
        self._privacy, self._metrics, self._rng = privacy, metrics, rng
        self._multiplier = privacy.multiplier(participation, rounds)
        self._expected_clients = participation * clients

    def start_round(self, weights: Weights) -> None:
        self._start = weights.copied()  # a server may aggregate in place
        self._updates, self._long = dict[int, Tensor](), set[int]()

    def on_uploads(self, call: str, uploads: dict[int, Any]) -> dict[int, Any]:
        for id, upload in uploads.items():
            update = (Weights(self._start | upload) - self._start).flatten()
            self._updates[id] = self._privacy.clipped(update)
            if update.norm() > self._privacy.clip:
                self._long.add(id)
        return {id: self._start + self._start.unflatten(self._updates[id]) for id in uploads}

    def end_round(self, weights: Weights) -> Weights:
        like = self._start.flatten()
        noise = self._rng.normal(0, self._multiplier * self._privacy.clip, len(like))
        total = sum(self._updates.values(), torch.as_tensor(noise, dtype=like.dtype))
        share = len(self._long) / max(1, len(self._updates))
        self._metrics.log({"noise_multiplier": self._multiplier, "share_clipped": share})
        return self._start + self._start.unflatten(total / self._expected_clients)


@cache
def _multiplier(epsilon: float, delta: float, participation: float, rounds: int) -> float:
    """Return the least noise that meets the budget, to within a percent."""
    from scipy.optimize import brentq

    def excess(log_noise: float) -> float:
        # With everyone in every round, the rounds are one Gaussian mechanism, whose delta is known
        # exactly (Balle and Wang, ICML 2018, Theorem 8).
        mu = math.sqrt(rounds) / math.exp(log_noise)
        tail = math.exp(epsilon + log_ndtr(-mu / 2 - epsilon / mu))
        return float(ndtr(mu / 2 - epsilon / mu) - tail - delta)

    enough = math.exp(brentq(excess, -10, 40, xtol=1e-9) + 1e-9)
    for factor in (2, 2**0.5, 2**0.25, 2**0.125, 1.04, 1.02, 1.01) if participation < 1 else ():
        while _spent(enough / factor, epsilon, delta, participation, rounds) <= epsilon:
            enough /= factor
    return enough


def _spent(noise: float, epsilon: float, delta: float, participation: float, rounds: int) -> float:
    """Return an upper bound on epsilon under Poisson sampling, if that is near `epsilon`."""
    if noise < LEAST_ACCOUNTED_NOISE:
        return math.inf
    # On import, which takes a second, Opacus sets up the root logger unless that has a handler.
    logging.root.addHandler(guard := logging.NullHandler())
    from opacus.accountants import PRVAccountant

    logging.root.removeHandler(guard)
    accountant = PRVAccountant()
    accountant.history = [(noise, participation, rounds)]
    try:
        with warnings.catch_warnings(action="ignore"):  # of the orders by which it sizes its grid
            return float(accountant.get_epsilon(delta, eps_error=max(epsilon / 200, 2e-4)))
    except (RuntimeError, ValueError):  # its grid cannot resolve this delta
        return math.inf
