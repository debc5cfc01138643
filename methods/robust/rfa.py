from collections.abc import Sequence

import torch
from torch import Tensor

from fedbench import ALL_TASKS, Method, Peer, param

from .._shared.aggregators import RobustServer

LEAST_DISTANCE, TOLERANCE = 1e-5, 1e-6


def geometric_median(uploads: Tensor, shares: Tensor, iterations: int) -> tuple[Tensor, Tensor]:
    """Weiszfeld's iteration from the weighted mean: the point, and its mean distance J."""
    pulls, before = shares, torch.tensor(torch.inf)
    for _ in range(iterations + 1):
        point = pulls @ uploads / pulls.sum()
        distances = (uploads - point).norm(dim=1)
        objective = shares @ distances / shares.sum()
        if (before - objective).abs() < TOLERANCE * objective:
            break
        pulls, before = shares / distances.clamp(min=LEAST_DISTANCE), objective
    return point, objective


class RFAServer(RobustServer):
    method: "RFA"

    def combine(self, uploads: Tensor, peers: Sequence[Peer]) -> Tensor:
        shares = torch.tensor([peer.weight for peer in peers], dtype=uploads.dtype)
        point, objective = geometric_median(uploads, shares, self.method.iterations)
        distances = (uploads - point).norm(dim=1)
        self.judge(peers, distances > 2 * distances.median(), distances)
        self.log(mean_distance=objective)
        return point


class RFA(Method):
    """Replaces the mean by the geometric median: the point of least weighted distance to all.

    From the weighted mean, Weiszfeld's iteration averages the uploads v_k again and again, under
    the weights p_k / ||v_k - w||. Clients at over twice the median distance count as flagged.
    """

    tasks = ALL_TASKS
    citation = (
        "Pillutla, Kakade and Harchaoui. Robust Aggregation for Federated Learning. IEEE "
        "Transactions on Signal Processing 70, 2022."
    )
    departures = (
        "The server sees the uploads; the paper's secure averaging is not simulated.",
        "Uploads that are not finite are dropped first.",
    )
    server = RFAServer

    iterations: int = param(4, search=(1, 4, 20), minimum=0, doc="at most; 0 is FedAvg")
