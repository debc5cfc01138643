"""Models of which only a part is ever sent."""

from fedbench import Client, Graph, Method, Model, Output, Peer, Server, Weights


class PartlyPrivate(Method):
    def is_shared(self, name: str) -> bool:
        raise NotImplementedError

    def shared(self, weights: Weights) -> Weights:
        return Weights({name: each for name, each in weights.items() if self.is_shared(name)})


class PartClient(Client):
    method: PartlyPrivate

    def fit(self) -> Weights:
        return self.method.shared(super().fit())


class PartServer(Server):
    """Holds the shared part alone, so each client is scored with that and its own rest."""

    method: PartlyPrivate

    def setup(self) -> None:
        self.weights = self.method.shared(self.weights)


class Pair(Model):
    """A shared network and a private one, which start alike. The private one predicts."""

    def __init__(self, shared: Model, private: Model) -> None:
        super().__init__()
        self.shared, self.private = shared, private

    def forward(self, graph: Graph) -> Output:
        return self.private(graph)


class PairServer(PartServer):
    def scored(self, peer: Peer) -> Weights:
        """A client that never trains has no private network worth scoring."""
        copies = {k.replace("shared.", "private.", 1): each for k, each in self.weights.items()}
        return self.weights if peer.weight else Weights(self.weights | copies)
