from collections.abc import Sequence

import torch
from torch import Tensor

from fedbench import ALL_TASKS, Peer, param

from .._shared.aggregators import (
    RobustMethod,
    RobustServer,
    assumed_bad,
    krum_scores,
    squared_distances,
)
from .._shared.losses import smallest


class KrumServer(RobustServer):
    method: "Krum"

    def combine(self, uploads: Tensor, peers: Sequence[Peer]) -> Tensor:
        if len(peers) < 3:
            self.judge(peers, torch.zeros(len(peers), dtype=torch.bool), torch.zeros(len(peers)))
            shares = torch.tensor([peer.weight for peer in peers], dtype=uploads.dtype)
            return shares @ uploads / shares.sum()
        bad = min(assumed_bad(self.method.bad, len(peers)), max(1, (len(peers) - 3) // 2))
        scores = krum_scores(squared_distances(uploads), bad)
        kept = smallest(scores, len(peers) - bad if self.method.multi else 1)
        self.judge(peers, ~kept, scores)
        return uploads[kept].mean(dim=0)


class Krum(RobustMethod):
    """Keeps the uploads that lie closest to their neighbours, and takes their plain mean.

    With f clients assumed bad, multi-Krum keeps K - f uploads and plain Krum keeps one. Those left
    out count as flagged. Setting f from the true number of noisy clients would be an oracle.

    An upload's score is its summed squared distance to the K - f - 2 nearest others.
    """

    tasks = ALL_TASKS
    citation = (
        "Blanchard, El Mhamdi, Guerraoui and Stainer. Machine Learning with Adversaries: Byzantine "
        "Tolerant Gradient Descent. NeurIPS 2017."
    )
    departures = (
        "The default is multi-Krum, because a model that gets only one client's update in each "
        "round loses most classes.",
        "The assumed number of malicious clients f is lowered until the number of participants K "
        "is at least 2f + 3, but never below 1. So with three or four participants, the paper's "
        "guarantee does not hold. With fewer, the method is FedAvg, and it refuses to run under an "
        "attack.",
        "Uploads that contain NaN or infinity are dropped first.",
        "It keeps leaving out the same unusual clients, and loses the classes that they hold.",
    )
    server = KrumServer

    bad: float = param(
        0.2,
        search=(0.1, 0.2, 0.3),
        minimum=0,
        maximum=0.5,
        doc="share of the clients assumed to be malicious (f / K)",
    )
    multi: bool = param(True, doc="false keeps only the best upload")
