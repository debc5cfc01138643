from collections.abc import Sequence

from torch import Tensor

from fedbench import ALL_TASKS, Peer, param

from .._shared.aggregators import RobustMethod, RobustServer, assumed_bad, trimmed_mean


class TrimmingServer(RobustServer):
    method: "TrimmedMean"

    def combine(self, uploads: Tensor, peers: Sequence[Peer]) -> Tensor:
        return trimmed_mean(uploads, assumed_bad(self.method.trim, len(uploads)))


class TrimmedMean(RobustMethod):
    """Averages each coordinate without its largest and smallest values.

    Client sizes play no part, so a trim of 0 is the unweighted mean.
    """

    tasks = ALL_TASKS
    paper_name = "Trimmed Mean"
    citation = (
        "Yin, Chen, Ramchandran and Bartlett. Byzantine-Robust Distributed Learning: Towards "
        "Optimal Statistical Rates. ICML 2018."
    )
    departures = (
        "The rule is applied to the clients' weights after several local steps, and not to single "
        "gradients.",
        "Uploads that contain NaN or infinity are dropped first.",
    )
    server = TrimmingServer

    trim: float = param(
        0.2,
        search=(0.1, 0.2, 0.3, 0.4),
        minimum=0,
        maximum=0.5,
        doc="share cut from each end (beta), rounded down but at least 1; 0.5 is the median",
    )
