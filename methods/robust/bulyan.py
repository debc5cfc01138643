from collections.abc import Sequence

import torch
from torch import Tensor

from fedbench import ALL_TASKS, InputError, Peer, param

from .._shared.aggregators import (
    RobustMethod,
    RobustServer,
    assumed_bad,
    krum_scores,
    squared_distances,
    trimmed_mean,
)


def selection(uploads: Tensor, bad: int) -> list[int]:
    """K - 2f uploads, each of which is Krum's choice among those that are left."""
    distances, left, chosen = squared_distances(uploads), list(range(len(uploads))), list[int]()
    while len(chosen) < len(uploads) - 2 * bad:
        chosen.append(left.pop(int(krum_scores(distances[left][:, left], bad).argmin())))
    return chosen


def around_median(uploads: Tensor, count: int) -> Tensor:
    """In each coordinate, the mean of the `count` values that lie closest to the median."""
    gaps = (uploads - trimmed_mean(uploads, cut=len(uploads))).abs()
    return uploads.gather(0, gaps.argsort(dim=0, stable=True)[:count]).mean(dim=0)


class BulyanServer(RobustServer):
    method: "Bulyan"

    def combine(self, uploads: Tensor, peers: Sequence[Peer]) -> Tensor:
        bad = min(self.method.assumed(len(peers)), max(0, len(peers) - 3) // 4)
        chosen = selection(uploads, bad)
        is_left_out = ~torch.isin(torch.arange(len(peers)), torch.tensor(chosen))
        self.judge(peers, is_left_out, krum_scores(squared_distances(uploads), bad))
        return around_median(uploads[chosen], len(chosen) - 2 * bad)


class Bulyan(RobustMethod):
    """Picks uploads by Krum again and again, and then averages the values near their median.

    With f of K clients assumed bad, it picks K - 2f uploads, and averages the K - 4f values that
    are closest to the median in each coordinate. That needs K >= 4f + 3. Uploads that are not
    picked count as flagged.
    """

    tasks = ALL_TASKS
    citation = (
        "El Mhamdi, Guerraoui and Rouault. The Hidden Vulnerability of Distributed Learning in "
        "Byzantium. ICML 2018."
    )
    departures = (
        "The rule is applied to the clients' weights after several local steps, and not to single "
        "gradients.",
        "Uploads that contain NaN or infinity are dropped first. If too few uploads remain, the "
        "assumed number of malicious clients f is lowered.",
    )
    server = BulyanServer

    bad: float | None = param(
        None,
        minimum=0,
        below=0.25,
        doc="share assumed bad (f / K), with f at least 1; by default 0.2, or as near as K allows",
    )

    def assumed(self, participants: int) -> int:
        if self.bad is None:
            return max(1, min(assumed_bad(0.2, participants), (participants - 3) // 4))
        return assumed_bad(self.bad, participants)

    def check_attackers(self, participants: int, attackers: int) -> None:
        if self.bad is None and attackers > (bad := self.assumed(participants)):
            raise InputError(
                f"it assumes {bad} of {participants} clients to be bad, and {attackers} attack. "
                f"Against those it needs {max(4 * attackers + 3, 5 * attackers)} in a round. To "
                "run it beyond its assumption, set bad yourself."
            )

    def check_clients(self, participants: int) -> None:
        if (bad := self.assumed(participants)) and participants < 4 * bad + 3:
            raise InputError(
                f"with {bad} assumed bad it needs {4 * bad + 3} clients in a round, and there are "
                f"{participants}. Use more clients, or a lower bad."
            )
