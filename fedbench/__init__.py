"""A benchmark suite for federated graph learning with noisy labels.

Names are imported on first use, so that the command line starts without torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .experiments.api import run, tune
    from .experiments.check import check
    from .federation.client import Client, Labels
    from .federation.method import Method, Oracle
    from .federation.optimizers import Optimizer
    from .federation.peer import Peer
    from .federation.schedules import Schedule
    from .federation.server import Server
    from .federation.weights import Weights, squared_distance
    from .graphs.arrays import floor_share
    from .graphs.data import GraphData
    from .graphs.dataset import Dataset
    from .graphs.noise import Noise, RateNoise
    from .graphs.partitioner import Partitioner
    from .graphs.sources import DataFile
    from .models.dropout import dropout
    from .models.factory import ModelFactory
    from .models.graph import Graph
    from .models.model import Ability, Backbone, Model, Output
    from .models.sparse import SparseMatrix
    from .reports.report import report
    from .results.load import Results, load
    from .specs.errors import InputError
    from .specs.limits import check_size
    from .specs.params import param

__all__ = [
    "Ability",
    "Backbone",
    "Client",
    "DataFile",
    "Dataset",
    "Graph",
    "GraphData",
    "InputError",
    "Labels",
    "Method",
    "Model",
    "ModelFactory",
    "Noise",
    "Optimizer",
    "Oracle",
    "Output",
    "Partitioner",
    "Peer",
    "RateNoise",
    "Results",
    "Schedule",
    "Server",
    "SparseMatrix",
    "Weights",
    "check",
    "check_size",
    "dropout",
    "floor_share",
    "load",
    "param",
    "report",
    "run",
    "squared_distance",
    "tune",
]

_MODULES = {
    "experiments.api": ["run", "tune"],
    "experiments.check": ["check"],
    "federation.client": ["Client", "Labels"],
    "federation.method": ["Method", "Oracle"],
    "federation.optimizers": ["Optimizer"],
    "federation.peer": ["Peer"],
    "federation.schedules": ["Schedule"],
    "federation.server": ["Server"],
    "federation.weights": ["Weights", "squared_distance"],
    "graphs.arrays": ["floor_share"],
    "graphs.data": ["GraphData"],
    "graphs.dataset": ["Dataset"],
    "graphs.noise": ["Noise", "RateNoise"],
    "graphs.partitioner": ["Partitioner"],
    "graphs.sources": ["DataFile"],
    "models.dropout": ["dropout"],
    "models.factory": ["ModelFactory"],
    "models.graph": ["Graph"],
    "models.model": ["Ability", "Backbone", "Model", "Output"],
    "models.sparse": ["SparseMatrix"],
    "reports.report": ["report"],
    "results.load": ["Results", "load"],
    "specs.errors": ["InputError"],
    "specs.limits": ["check_size"],
    "specs.params": ["param"],
}

if not TYPE_CHECKING:  # a type checker would take any misspelt name for a lazy one

    def __getattr__(name):
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f".{module}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__
