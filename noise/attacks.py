"""Attacks on the updates, and the flipping of labels."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np
import torch
from torch import Tensor

from fedbench import Attack, Graph, Labels, Updates, param


class SignFlip(Attack):
    """Sends the update reversed, and longer."""

    factor: float = param(10.0, minimum=0, doc="multiplies the reversed update")

    def forge(self, updates: Updates, rng: np.random.Generator) -> Tensor:
        return -self.factor * updates.own


class Gaussian(Attack):
    """Adds Gaussian noise to every weight."""

    citation = (
        "Blanchard, El Mhamdi, Guerraoui and Stainer. Machine Learning with Adversaries: Byzantine "
        "Tolerant Gradient Descent. NeurIPS 2017."
    )
    departures = ("The paper sends the noise alone, with a standard deviation of 200.",)

    sigma: float = param(1.0, minimum=0, doc="standard deviation of the noise")

    def forge(self, updates: Updates, rng: np.random.Generator) -> Tensor:
        noise = rng.normal(0, self.sigma, updates.own.shape)
        return updates.own + torch.as_tensor(noise, dtype=updates.own.dtype)


class Scale(Attack):
    """Model replacement: lengthens the update, so a plain mean is the attackers' model."""

    citation = (
        "Bagdasaryan, Veit, Hua, Estrin and Shmatikov. How To Backdoor Federated Learning. "
        "AISTATS 2020."
    )
    departures = ("Attackers train on their own clean data. For a trigger, see backdoor's boost.",)

    factor: float | None = param(
        None, minimum=0, doc="multiplies the update; by default, clients divided by attackers"
    )

    def forge(self, updates: Updates, rng: np.random.Generator) -> Tensor:
        return updates.own * (
            updates.clients / updates.liars if self.factor is None else self.factor
        )


class ALIE(Attack):
    """A little is enough: sends the honest mean less z standard deviations, in each coordinate.

    With n clients and m attackers, who need s = floor(n / 2 + 1) - m honest clients on their side,
    z is by default the normal quantile of (n - m - s) / (n - m), but at least 1.
    """

    citation = (
        "Baruch, Baruch and Goldberg. A Little Is Enough: Circumventing Defenses for Distributed "
        "Learning. NeurIPS 2019."
    )
    departures = (
        "The attackers see the honest updates. In the paper they estimate them from their own.",
        "For few attackers and clients the formula gives a z near 0, which does no harm. So z "
        "is at least 1. The authors' program has a fixed default of 1.5.",
        "The deviations are subtracted from the update, and in the paper from the gradient.",
    )

    z: float | None = param(
        None, minimum=0, doc="distance from the honest mean, in standard deviations"
    )

    def forge(self, updates: Updates, rng: np.random.Generator) -> Tensor:
        honest = updates.clients - updates.liars
        supporters = max(1, updates.clients // 2 + 1 - updates.liars)
        usual = max(1, NormalDist().inv_cdf(max(0.5, 1 - supporters / honest)))
        z = usual if self.z is None else self.z
        return updates.honest.mean(dim=0) - z * updates.honest.std(dim=0, correction=0)


class IPM(Attack):
    """Inner product manipulation: sends the honest mean, times minus epsilon."""

    citation = (
        "Xie, Koyejo and Gupta. Fall of Empires: Breaking Byzantine-tolerant SGD by Inner Product "
        "Manipulation. UAI 2019."
    )

    epsilon: float = param(10.0, minimum=0, doc="10 suits a median, and 0.1 Krum")

    def forge(self, updates: Updates, rng: np.random.Generator) -> Tensor:
        return -self.epsilon * updates.honest.mean(dim=0)


class FreeRide(Attack):
    """Returns the download, and so contributes nothing."""

    citation = (
        "Fraboni, Vidal and Lorenzi. Free-rider Attacks on Model Aggregation in Federated "
        "Learning. AISTATS 2021."
    )

    def forge(self, updates: Updates, rng: np.random.Generator) -> Tensor:
        return torch.zeros_like(updates.own)


class LabelFlip(Attack):
    """Trains on the label C - 1 - y in place of y, where there are C classes."""

    def poison(
        self, graph: Graph, labels: Labels, rng: np.random.Generator
    ) -> tuple[Graph, Labels]:
        return graph, replace(labels, y=labels.classes - 1 - labels.y)
