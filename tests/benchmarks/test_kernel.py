"""FedAux's kernel, forwards and backwards, at width 128 on one thread."""

import pytest
import torch

from fedbench.running.devices import one_thread
from fedbench_methods.personalized.fedaux.line_kernel import smoothed
from helpers import densely_smoothed

FORMS = {"dense": (densely_smoothed, 1), "series": (smoothed, 1), "grid": (smoothed, 0.1)}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("nodes", [500, 5_000, 20_000])
def test_kernel(benchmark, nodes, form):
    kernel, sigma = FORMS[form]
    rows = torch.rand(nodes, 128, generator=torch.Generator().manual_seed(0), requires_grad=True)
    scores = torch.linspace(-1, 1, nodes, requires_grad=True)
    benchmark.group = f"kernel on {nodes} nodes"
    with one_thread():
        benchmark.pedantic(
            lambda: kernel(rows, scores, sigma).sum().backward(),
            rounds=2 if form == "dense" and nodes > 5000 else 10,
        )
