from typing import Annotated, Any

import typer

from .exits import FAILED

Text = str | None


def _option(metavar: str, help: str) -> Any:
    # Values stay text here: the engine checks them, in the same words as it does for Python.
    return typer.Option(metavar=metavar, help=help)


def run(
    context: typer.Context,
    methods: Annotated[
        str, _option("ITEMS", "Such as fedavg,fedprox:mu=0.1 or ./mine.py:MyMethod.")
    ],
    datasets: Annotated[
        Text, _option("ITEMS", "Default: cora, or synthetic if Cora cannot be had.")
    ] = None,
    noise: Annotated[str, _option("ITEMS", "Such as none,pair:0.2,uniform:0.2,0.5.")] = "none",
    clients: Annotated[str, _option("COUNTS", "Such as 10,15.")] = "10",
    seeds: Annotated[str, _option("SEEDS", "A count (5), a range (3-7) or a list (2,9).")] = "5",
    sweep: Annotated[
        list[str] | None, _option("NAME.KEY=A,B", "Vary a parameter. Repeat it for a product.")
    ] = None,
    protocol: Annotated[
        str, _option("robust|personalized", "Sets the next flags' defaults.")
    ] = "robust",
    rounds: Annotated[Text, _option("N", "Communication rounds.")] = None,
    local_steps: Annotated[Text, _option("N", "Full-batch steps in a round.")] = None,
    lr: Annotated[Text, _option("X", "Learning rate.")] = None,
    weight_decay: Annotated[Text, _option("X", "L2 term added to the gradient.")] = None,
    optimizer: Annotated[Text, _option("adam|sgd", "Its state lasts between rounds.")] = None,
    participation: Annotated[Text, _option("SHARE", "Share of clients in each round.")] = None,
    averaging: Annotated[Text, _option("size|equal", "Clients' weights in averages.")] = None,
    partition: Annotated[Text, _option("ITEM", "How nodes go to clients, such as metis.")] = None,
    split: Annotated[Text, _option("TRAIN/VAL/TEST", "Such as 0.2/0.4/0.4.")] = None,
    split_within: Annotated[
        Text, _option("client|graph", "Split each class of each client, or all nodes at once.")
    ] = None,
    val_noise: Annotated[Text, _option("same|none", "Noise on validation labels.")] = None,
    metric: Annotated[
        Text, _option("NAME", "accuracy, macro_f1 or auroc. It also selects the round.")
    ] = None,
    scored: Annotated[
        Text, _option("declared|own", "Score the method's choice of model, or each client's own.")
    ] = None,
    pooling: Annotated[Text, _option("nodes|clients", "What a score is the mean over.")] = None,
    features: Annotated[Text, _option("raw|rows|standard", "How features are scaled.")] = None,
    component: Annotated[Text, _option("all|largest", "Which part of the graph to use.")] = None,
    backbone: Annotated[Text, _option("ITEM", "Such as gcn:hidden=128.")] = None,
    out: Annotated[str, _option("DIR", "Where results go.")] = "results",
    jobs: Annotated[
        Text, _option("N", "Worker processes. Default: what cores and memory allow.")
    ] = None,
    data_dir: Annotated[Text, _option("DIR", "Raw data sets. Default: $FEDBENCH_DATA.")] = None,
    offline: Annotated[bool, typer.Option("--offline", help="Never use the network.")] = False,
    save: Annotated[
        bool, typer.Option("--save", help="Keep the selected round's weights and predictions.")
    ] = False,
    debug: Annotated[
        bool, typer.Option("--debug", help="One process; print each round; let errors through.")
    ] = False,
) -> None:
    """Run what is missing of a grid, and write the leaderboard.

    The grid is the product of methods, data sets, noise, clients and seeds. ITEMS is a
    comma-separated list of name[:value][:key=value]...

    Example: fedbench run --methods aura,fedavg --noise pair:0.2
    """
    from ..experiments import api

    flags: dict[str, Any] = context.params | {"sweep": sweep or ()}
    results = api.run(**flags)
    print(results.leaderboard, end="")
    if any(record.row.status == "failed" for record in results.records):
        raise typer.Exit(FAILED)
