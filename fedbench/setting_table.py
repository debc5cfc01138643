"""The table of settings: the values that all methods in a comparison share.

Flags, suite keys, protocols, filters of reports and run keys all derive from it. It imports nothing
but the standard library, so that `fedbench --help` starts at once.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

Task = Literal["node", "link", "graph"]
"""What is classified: a node, a pair of nodes or a whole graph."""
SplitWithin = Literal["class", "client", "graph"]
"""Each class over all clients; each class of each client; or all nodes, whatever the partition."""
Scaling = Literal["balanced", "raw", "rows", "standard", "tabular", "unit"]
Metric = Literal["accuracy", "macro_f1", "auroc", "average_precision"]
Pooling = Literal["nodes", "clients"]
"""One score over all nodes, or the plain mean of the scores of the clients that have one."""
Command = Literal["inspect", "fit", "deploy"]
"""The commands that take only some settings. `run`, `tune` and `report` take them all."""


@dataclass(frozen=True)
class Setting:
    """One entry of the table."""

    help: str
    metavar: str = ""
    """What `--help` shows for the value. Without one, it shows the words of the `Literal`."""
    default: object = None
    """Its value unless the protocol, the task or the data set gives another."""
    unrecorded: object = None
    """The value at which rows and keys leave it out.

    A new setting needs one, at which it does nothing, or every stored key would change. For the
    same reason the value must never change, even if the default does.
    """
    minimum: float | None = None
    maximum: float | None = None
    above: float | None = None
    commands: tuple[Command, ...] = ()
    is_plugin: bool = False
    """Whether its value names a plug-in. `Settings` then gives the plug-in's base class."""
    is_threat: bool = False
    """Whether it has a column of its own in `Row`, as the noise has. Titles name it too."""
    in_titles: bool = False
    """Whether the titles of runs and tables name it, unless it has its `unrecorded` value."""
    type: Any = None
    """The annotation of its field."""


def _setting(help: str, metavar: str = "", **facts: Any) -> Any:
    return field(metadata={"setting": Setting(help, metavar, **facts)})


@dataclass(frozen=True, kw_only=True)
class SettingTable:
    """A field for each setting. Those that need torch to be typed are narrowed by `Settings`.

    The order of the plug-ins among them enters the fingerprints of stored runs.
    """

    task: Task = _setting(
        "Classify nodes, links or whole graphs. Default: the data set's own task.",
        default="node",
        unrecorded="node",
        commands=("inspect",),
        in_titles=True,
    )
    rounds: int = _setting(
        "The number of communication rounds.",
        "N",
        default=100,
        minimum=1,
        maximum=1_000_000,
        commands=("fit", "deploy"),
    )
    local_steps: int = _setting(
        "The number of gradient steps that each client takes in a round.",
        "N",
        minimum=1,
        maximum=100_000,
        commands=("fit", "deploy"),
    )
    batch_size: int = _setting(
        "The number of training nodes in a mini-batch. Default: 0, which means all of them.",
        "N",
        default=0,
        unrecorded=0,
        minimum=0,
        commands=("fit", "deploy"),
    )
    fanout: int = _setting(
        "The number of neighbours sampled for each node of a mini-batch. Default: 10.",
        "N",
        default=10,
        unrecorded=10,
        minimum=1,
        maximum=1_000_000,
    )
    patience: int = _setting(
        "Stop a run after this many rounds without a better validation score. Default: 0, which "
        "never stops early.",
        "N",
        default=0,
        unrecorded=0,
        minimum=0,
        commands=("fit", "deploy"),
    )
    lr: float = _setting("The clients' learning rate.", "X", above=0, commands=("fit", "deploy"))
    weight_decay: float = _setting(
        "The clients' weight decay.", "X", minimum=0, commands=("fit", "deploy")
    )
    optimizer: Any = _setting(
        "The clients' optimiser, such as adam or sgd:momentum=0.9.",
        "SPEC",
        commands=("fit", "deploy"),
        is_plugin=True,
    )
    server_optimizer: Any = _setting(
        "An optimiser on the server, such as adam:lr=0.01. With none, the clients' average "
        "becomes the global model.",
        "SPEC|none",
        default="none",
        unrecorded="none",
        commands=("deploy",),
        is_plugin=True,
    )
    schedule: Any = _setting(
        "The schedule of the clients' learning rate, such as cosine or constant:warmup=0.1.",
        "SPEC",
        default="constant",
        unrecorded="constant",
        commands=("deploy",),
        is_plugin=True,
    )
    clip: float = _setting(
        "Clip the gradient of each local step to this norm. 0 switches clipping off.",
        "NORM",
        default=0,
        unrecorded=0.0,
        minimum=0,
        commands=("deploy",),
    )
    participation: float = _setting(
        "The share of the clients that train in each round, from 0 to 1.",
        "SHARE",
        default=1,
        above=0,
        maximum=1,
        commands=("deploy",),
    )
    averaging: Literal["size", "equal"] = _setting(
        "Weigh clients by their numbers of training nodes (size), or all alike (equal)."
    )
    partition: Any = _setting(
        "How the graph is divided among the clients, such as louvain, metis or random.",
        "SPEC",
        commands=("inspect",),
        is_plugin=True,
    )
    split: Any = _setting(
        "The shares of training, validation and test nodes, such as 0.2/0.4/0.4.",
        "TRAIN/VAL/TEST",
        default="0.2/0.4/0.4",
        commands=("inspect", "fit", "deploy"),
    )
    split_within: SplitWithin = _setting(
        "Apply the split to each class over all clients (class), to each class of each client "
        "(client), or to all nodes at once (graph).",
        commands=("inspect",),
    )
    test_nodes: Literal["seen", "unseen"] = _setting(
        "Keep test nodes in the graph during training (seen, or transductive), or remove them "
        "until scoring (unseen, or inductive).",
        default="seen",
        unrecorded="seen",
        commands=("inspect",),
        in_titles=True,
    )
    val_noise: Literal["same", "none"] = _setting(
        "Give validation labels the same noise as training labels (same), or keep them clean "
        "(none).",
        default="same",
        commands=("inspect",),
    )
    metric: Metric = _setting(
        "The score that is reported and that selects the best round: accuracy, macro_f1, auroc "
        "or average_precision.",
        "NAME",
        default="accuracy",
        commands=("fit", "deploy"),
    )
    scored: Literal["declared", "own"] = _setting(
        "Score the model that the method chooses, which is usually the global one (declared), "
        "or each client's model after its local steps (own)."
    )
    pooling: Pooling = _setting(
        "Compute one score over all test nodes (nodes), or average the clients' scores (clients)."
    )
    balance: Literal["none", "classes"] = _setting(
        "With classes, adjust the predictions so that rare classes are not overlooked.",
        default="none",
        unrecorded="none",
        commands=("fit", "deploy"),
    )
    initial_bias: Literal["zero", "prior"] = _setting(
        "Leave the last bias as initialised (zero), or add the log class frequencies (prior).",
        default="zero",
        unrecorded="zero",
        commands=("fit", "deploy"),
    )
    features: Scaling = _setting(
        "How the features are scaled before training.", commands=("inspect",)
    )
    component: Literal["all", "largest"] = _setting(
        "Use the whole graph (all), or only its largest connected component (largest).",
        commands=("inspect",),
    )
    backbone: Any = _setting(
        "The network that all methods train, such as sage or selfgcn:hidden=128.",
        "SPEC",
        default="gcn",
        commands=("fit", "deploy"),
        is_plugin=True,
    )
    attack: Any = _setting(
        "Attacks by malicious clients, such as none,signflip:0.2. Default: none.",
        "SPECS",
        default="none",
        unrecorded="none",
        is_plugin=True,
        is_threat=True,
    )
    corrupt: Any = _setting(
        "Damage to the clients' edges or features, such as edges:0.3,features:0.5. Default: none.",
        "SPECS",
        default="none",
        unrecorded="none",
        is_plugin=True,
        is_threat=True,
    )
    privacy: Any = _setting(
        "Differential privacy, such as dp:epsilon=8. Default: none.",
        "SPECS",
        default="none",
        unrecorded="none",
        is_plugin=True,
        is_threat=True,
    )
    compress: Any = _setting(
        "Compression of the clients' uploads, such as none,topk:0.1,quantize:8. Default: none.",
        "SPECS",
        default="none",
        unrecorded="none",
        is_plugin=True,
        is_threat=True,
    )
    stragglers: float = _setting(
        "The share of each round's clients that are too slow, such as 0,0.5. Default: 0.",
        "SHARES",
        default=0,
        unrecorded=0.0,
        minimum=0,
        maximum=1,
        is_threat=True,
    )
    straggling: Literal["partial", "drop"] = _setting(
        "A straggler finishes some of its steps (partial), or misses the round (drop).",
        default="partial",
        unrecorded="partial",
        in_titles=True,
    )


SETTINGS: Mapping[str, Setting] = {
    each.name: replace(each.metadata["setting"], type=each.type) for each in fields(SettingTable)
}
DEFAULTS = {name: each.default for name, each in SETTINGS.items() if each.default is not None}
UNRECORDED = {k: each.unrecorded for k, each in SETTINGS.items() if each.unrecorded is not None}
PLUGIN_SETTINGS = tuple(name for name, each in SETTINGS.items() if each.is_plugin)
THREATS = tuple(name for name, each in SETTINGS.items() if each.is_threat)
NAMED = tuple(name for name, each in SETTINGS.items() if each.in_titles or each.is_threat)


def settings_of(command: Command) -> tuple[str, ...]:
    """Return the names of the settings that the command takes."""
    return tuple(name for name, each in SETTINGS.items() if command in each.commands)
