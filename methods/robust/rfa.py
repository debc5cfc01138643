from collections.abc import Sequence

import torch
from torch import Tensor

from fedbench import ALL_TASKS, Method, Peer, param

from .._shared.aggregators import RobustServer

LEAST_DISTANCE = 1e-5


def geometric_median(uploads: Tensor, shares: Tensor, start: Tensor, iterations: int) -> Tensor:
    """Return the point that Weiszfeld's iteration reaches from `start`."""
    point = start
    for _ in range(iterations):
        pulls = shares / (uploads - point).norm(dim=1).clamp(min=LEAST_DISTANCE)
        point = pulls @ uploads / pulls.sum()
    return point


def first_step(uploads: Tensor, shares: Tensor, download: Tensor) -> Tensor:
    """Return Weiszfeld's step from the download, with no distance below the median one."""
    distances = (uploads - download).norm(dim=1).clamp(min=LEAST_DISTANCE)
    # Without the floor, one client that returns the download would hold the model there.
    pulls = shares / distances.clamp(min=distances.median())
    point: Tensor = pulls @ uploads / pulls.sum()
    return point


class RFAServer(RobustServer):
    method: "RFA"

    def combine(self, uploads: Tensor, peers: Sequence[Peer]) -> Tensor:
        shares = torch.tensor([peer.weight for peer in peers], dtype=uploads.dtype)
        if self.method.from_mean:
            start = shares @ uploads / shares.sum()
        else:
            start = first_step(uploads, shares, self.previous)
        point = geometric_median(uploads, shares, start, self.method.iterations)
        distances = (uploads - point).norm(dim=1)
        self.judge(peers, distances > 2 * distances.median(), distances)
        self.log(mean_distance=shares @ distances / shares.sum())
        return point


class RFA(Method):
    """Replaces the mean by the geometric median: the point of least weighted distance to all.

    Weiszfeld's iteration averages the uploads v_k again and again, under the weights
    p_k / ||v_k - w||. Its first step is from the download, and there no distance counts as less
    than the median one. Clients that end at over twice the median distance count as flagged.
    """

    tasks = ALL_TASKS
    citation = (
        "Pillutla, Kakade and Harchaoui. Robust Aggregation for Federated Learning. IEEE "
        "Transactions on Signal Processing 70, 2022."
    )
    departures = (
        "The server sees the clients' uploads. We do not simulate the paper's secure averaging.",
        "Uploads that contain NaN or infinity are dropped first.",
        "The iteration starts from the previous global weights. The authors' code starts from the "
        "mean of the uploads, which you get with from_mean=true. But one malicious client can move "
        "that mean so far that a few steps cannot undo it.",
        "The iteration always takes all its steps. The authors' code stops when the mean distance "
        "hardly changes, and a single very distant upload makes that happen at once.",
    )
    server = RFAServer
    newer = (*Method.newer, "from_mean")

    iterations: int = param(
        4, search=(1, 4, 20), minimum=0, doc="Weiszfeld iterations after the first average"
    )
    from_mean: bool = param(False, doc="start from FedAvg's mean instead of the download")
