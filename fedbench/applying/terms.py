"""What holds for real work, in `fit` and between sites alike."""

from ..federation.client import Client
from ..federation.method import Method
from ..plugins import registry
from ..plugins.choice import Choice

SPLIT = "0.7/0.2/0.1"
SETTINGS = (
    "backbone",
    "balance",
    "batch_size",
    "local_steps",
    "lr",
    "metric",
    "optimizer",
    "rounds",
    "split",
    "weight_decay",
)


def refusal(method: Choice[Method]) -> str | None:
    """Why a saved model of the method could not predict, if that is so."""
    plugin = method.plugin
    if method.file or registry.name_of(type(plugin)) is None:
        return "it is not installed, and a saved model holds no code"
    if plugin.oracles() or plugin.uses_cut_edges() or "shares data" in plugin.marks:
        return "it needs data that a site does not have"
    if plugin.client.predict is not Client.predict:
        return "it predicts from more than its weights and the graph"
    return None
