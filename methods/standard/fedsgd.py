from fedbench import ALL_TASKS, Method, param


class FedSGD(Method):
    """FedAvg with one local step in each round.

    Under SGD with all clients, that is gradient descent on the pooled loss of the clients' own
    subgraphs. Clients cannot drift apart, and at equal rounds the model fits wrong labels later.
    """

    tasks = ALL_TASKS
    citation = (
        "McMahan, Moore, Ramage, Hampson and Agüera y Arcas. Communication-Efficient Learning of "
        "Deep Networks from Decentralized Data. AISTATS 2017."
    )
    departures = (
        "Clients use the protocol's optimiser and clipping, and send their weights after the step. "
        "In the paper they send a plain gradient.",
    )

    local_steps: int | None = param(
        1, search=(1,), minimum=1, doc="steps in a round; none follows --local-steps"
    )
