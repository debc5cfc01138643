import pytest
import torch
from torch.overrides import TorchFunctionMode

import fedbench
from fedbench.results.locate import shipped
from fedbench.results.results_csv import read_csv
from fedbench.running.execute import execute
from fedbench.testing.federations import small_job
from helpers import SMALL

# The regression board's items, whose values make every mechanism act.
ITEMS = sorted({row.method for row in read_csv(shipped()["ci"] / "results.csv")})
OPTIONS = {"protocol": "robust", "noise": "uniform:0.7:clients=0.4", "rounds": 7, "local_steps": 1}


class NotOnTheHost(TorchFunctionMode):
    """Refuses the ways from a tensor to NumPy that work on the CPU alone."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        assert function is not torch.Tensor.__array__
        assert function is not torch.Tensor.numpy or kwargs.get("force")
        return function(*args, **kwargs)


@pytest.mark.parametrize("item", ITEMS)
def test_no_method_takes_a_tensor_for_an_array(item, monkeypatch):
    job = small_job(item, **OPTIONS)
    monkeypatch.delattr(torch, "from_numpy")  # it ignores the default device
    with NotOnTheHost():
        assert execute(job).row.status == "ok"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("backbone", ["gcn", "selfgcn", "sage", "gat", "gin", "sgc", "mlp"])
def test_on_a_gpu(backbone):
    methods = ITEMS if backbone == "gcn" else "fedavg"
    options = SMALL | OPTIONS | {"backbone": backbone, "save": True}
    rows = fedbench.run(methods, device="cuda", out=None, jobs=1, **options).rows
    assert [(row["method"], row["error"]) for row in rows if row["status"] != "ok"] == []
