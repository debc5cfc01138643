from collections.abc import Sequence

import torch
from torch import Tensor

from fedbench import Method, Peer, floor_share, param

from .._shared.aggregators import RobustServer
from .._shared.losses import smallest


def krum_scores(uploads: Tensor, bad: int) -> Tensor:
    """Each upload's summed squared distance to the K - f - 2 nearest others."""
    centred = (uploads - uploads[0]).double()  # or the products would drown the small differences
    distances = torch.cdist(centred, centred, compute_mode="use_mm_for_euclid_dist").square()
    distances = ((distances + distances.T) / 2).fill_diagonal_(torch.inf)
    return distances.sort(dim=1).values[:, : len(uploads) - bad - 2].sum(dim=1)


class KrumServer(RobustServer):
    method: "Krum"

    def combine(self, uploads: Tensor, peers: Sequence[Peer]) -> Tensor:
        if len(peers) < 3:
            self.flag([])
            shares = torch.tensor([peer.weight for peer in peers], dtype=uploads.dtype)
            return shares @ uploads / shares.sum()
        bad = min(floor_share(self.method.bad, len(peers)), (len(peers) - 3) // 2)
        kept = smallest(krum_scores(uploads, bad), len(peers) - bad if self.method.multi else 1)
        self.flag(peer for peer, is_kept in zip(peers, kept, strict=True) if not is_kept)
        return uploads[kept].mean(dim=0)


class Krum(Method):
    """Keeps the uploads that lie closest to their neighbours, and takes their plain mean.

    With f clients assumed bad, multi-Krum keeps K - f uploads and plain Krum keeps one. Those left
    out count as flagged. Setting f from the true number of noisy clients would be an oracle.

    An upload's score is its summed squared distance to the K - f - 2 nearest others.
    """

    citation = (
        "Blanchard, El Mhamdi, Guerraoui and Stainer. Machine Learning with Adversaries: Byzantine "
        "Tolerant Gradient Descent. NeurIPS 2017."
    )
    departures = (
        "The default is multi-Krum, since one subgraph's update a round loses most classes.",
        "f is capped so that K >= 2f + 3. With fewer than three participants it is FedAvg.",
        "Uploads that are not finite are dropped first, and do not count as flagged.",
        "It keeps leaving out the same unusual clients, and loses the classes that they hold. On "
        "clean Cora that costs about 7 points.",
    )
    server = KrumServer

    bad: float = param(
        0.2, search=(0.1, 0.2, 0.3), minimum=0, maximum=0.5, doc="share assumed bad (f / K)"
    )
    multi: bool = param(True, doc="false keeps only the best upload")
