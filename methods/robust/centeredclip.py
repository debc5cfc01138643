from collections.abc import Sequence

import torch
from torch import Tensor

from fedbench import ALL_TASKS, Method, Peer, param

from .._shared.aggregators import RobustServer

SUSPECT_RADII = 2


class ClipServer(RobustServer):
    method: "CenteredClip"

    def setup(self) -> None:
        self.centre = torch.zeros_like(self.weights.flatten())

    def combine(self, uploads: Tensor, peers: Sequence[Peer]) -> Tensor:
        updates = uploads - self.previous
        shares = torch.tensor([peer.weight for peer in peers], dtype=uploads.dtype)
        for _ in range(self.method.iterations):
            offsets = updates - self.centre
            lengths = offsets.norm(dim=1)
            radius = self.method.radius or float(lengths.median())
            factors = torch.where(lengths > radius, radius / lengths, 1)
            self.centre = self.centre + (shares * factors) @ offsets / shares.sum()
        self.judge(peers, lengths > SUSPECT_RADII * radius, lengths)
        self.log(radius=radius)
        return self.previous + self.centre


class CenteredClip(Method):
    """Clips each update to a ball around the previous round's result, and averages.

    From the last round's update v, it repeats v = v + mean_k (u_k - v) min(1, tau / ||u_k - v||).
    Clients that end over two radii from v count as flagged.
    """

    tasks = ALL_TASKS
    paper_name = "Centered Clipping"
    citation = (
        "Karimireddy, He and Jaggi. Learning from History for Byzantine Robust Optimization. "
        "ICML 2021."
    )
    departures = (
        "By default, the radius is the median distance of the updates from v, because no fixed "
        "length suits every graph and optimiser. Give a radius to get the paper's fixed one.",
        "It clips the updates of several local steps, and averages them with the protocol's client "
        "weights. The clients' momentum is that of the protocol's optimiser.",
        "Uploads that contain NaN or infinity are dropped first.",
    )
    server = ClipServer

    radius: float | None = param(
        None, above=0, doc="radius of the ball (tau); a huge one gives FedAvg"
    )
    iterations: int = param(3, search=(1, 3, 5), minimum=1, doc="number of clipping iterations (l)")
