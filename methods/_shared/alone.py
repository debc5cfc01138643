"""Training without federation."""

from collections.abc import Sequence

from fedbench import Client, Peer, Server, call_all


class SilentServer(Server):
    """Tells clients when to train. Nothing is sent, and each client's own model is scored."""

    def round(self, peers: Sequence[Peer]) -> None:
        call_all(peers, Client.train)

    def scored(self, peer: Peer) -> None:
        return None
