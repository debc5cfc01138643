from typing import ClassVar

from fedbench import ALL_TASKS, Backbone, Method, Model, ModelFactory, param


class FedAvg(Method):
    """Clients train from the global weights, and the server averages the results.

    w = sum_k p_k v_k over the round's participants, where v_k is client k's model after its local
    steps. The base classes are this method. With `backbone`, it serves as a simple baseline that
    stands in one table with methods on the usual network.
    """

    tasks = ALL_TASKS
    citation = (
        "McMahan, Moore, Ramage, Hampson and Agüera y Arcas. Communication-Efficient Learning of "
        "Deep Networks from Decentralized Data. AISTATS 2017."
    )
    departures = (
        "Clients use the protocol's optimiser and keep its state between rounds, as graph "
        "benchmarks do. The paper uses plain SGD.",
    )
    nested: ClassVar = {**Method.nested, "backbone": Backbone}
    newer = (*Method.newer, "backbone")

    backbone: str | None = param(None, doc="a network in place of --backbone, such as appnp or mlp")

    def build(self, backbone: ModelFactory) -> Model:
        return backbone.of_kind(self.backbone)() if self.backbone else backbone()
