"""Which training nodes a method trusts because their losses are small."""

from typing import Literal

from torch import Tensor

from fedbench import Labels, floor_share

from .losses import smallest

Ranking = Literal["class", "all"]


def easiest(losses: Tensor, share: float, labels: Labels, ranking: Ranking) -> Tensor:
    """A mask of that share of each label's nodes, or of all nodes, and of at least one.

    A class that is rare on a client has high losses, so a ranking over all nodes drops it whole.
    """
    if ranking == "all":
        return smallest(losses, max(1, floor_share(share, len(losses))))
    y, counts = labels.y, labels.counts()
    order = losses.argsort(stable=True)
    order = order[y[order].argsort(stable=True)]
    place_in_class = order.argsort() - (counts.cumsum(0) - counts)[y]
    return place_in_class < (share * counts).round().clamp(min=1)[y]
