from fedbench import ALL_TASKS, Method


class FedAvg(Method):
    """Clients train from the global weights, and the server averages the results.

    w = sum_k p_k v_k over the round's participants, where v_k is client k's model after its local
    steps. The base classes are this method, so there is nothing to override.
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
