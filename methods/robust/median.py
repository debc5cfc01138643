from collections.abc import Sequence

from torch import Tensor

from fedbench import ALL_TASKS, Peer

from .._shared.aggregators import RobustMethod, RobustServer, trimmed_mean


class MedianServer(RobustServer):
    def combine(self, uploads: Tensor, peers: Sequence[Peer]) -> Tensor:
        # torch.median takes the lower middle value, which would bias every weight downwards.
        return trimmed_mean(uploads, cut=len(uploads))


class Median(RobustMethod):
    """Takes the median of the clients' values in each coordinate.

    It guards against a minority of outliers, so expect no gain when all clients are equally noisy.
    A feature that only a minority of clients see gets no update from the data.
    """

    tasks = ALL_TASKS
    citation = (
        "Yin, Chen, Ramchandran and Bartlett. Byzantine-Robust Distributed Learning: Towards "
        "Optimal Statistical Rates. ICML 2018."
    )
    departures = (
        "The rule is applied to the clients' weights after several local steps, and not to single "
        "gradients.",
        "Uploads that contain NaN or infinity are dropped first.",
    )
    server = MedianServer
