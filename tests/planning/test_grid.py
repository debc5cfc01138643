import pytest

from fedbench import Backbone, InputError
from fedbench.planning.grid import Grid
from fedbench.testing.federations import small_job
from fedbench_methods.standard.fedprox import FedProx


def grid(methods="fedavg", **options):
    return Grid.parse(methods=methods, datasets="synthetic", **options)


def items(choices):
    return [choice.item for choice in choices]


def test_equal_entries_run_once():
    parsed = grid(
        ["FedProx:mu=0.10", FedProx(mu=0.1), FedProx], noise="none,pair:0,0.3,0.30", clients="5,5"
    )
    assert items(parsed.methods) == ["fedprox:mu=0.1", "fedprox"]
    assert items(parsed.noise) == ["none", "pair:0.3"]
    assert parsed.clients == [5]


def test_sweeps_form_a_product_and_keep_what_an_item_sets():
    sweeps = ["aura.sfa=0.1,0.25", "AURA.fkd=0.4,0.5", "pair.rate=0.1,0.2"]
    parsed = grid("fedavg,aura,aura:sfa=0:fkd=0", noise="pair", sweep=sweeps)
    assert items(parsed.noise) == ["pair:0.1", "pair:0.2"]
    assert items(parsed.methods) == [
        "fedavg",
        "aura:fkd=0.4:sfa=0.1",
        "aura:sfa=0.1",
        "aura:fkd=0.4",
        "aura",
        "aura:fkd=0:sfa=0",
    ]


def test_a_bare_value_stays_in_a_sweep_too():
    parsed = grid("fedprox:0.5,fedprox", sweep="fedprox.mu=0.1")
    assert items(parsed.methods) == ["fedprox:mu=0.5", "fedprox:mu=0.1"]


def test_a_method_says_beforehand_that_it_cannot_use_a_backbone(tmp_path):
    (tmp_path / "net.py").write_text(
        f"from fedbench import {Backbone.__name__}\nclass Net(Backbone): ..."
    )
    with pytest.raises(InputError, match="aura needs a backbone that supports another propagation"):
        grid("aura", backbone=f"{tmp_path}/net.py:Net")


def test_the_key_follows_values_and_not_their_spelling():
    def key(method="fedprox", seed=0, **options):
        return small_job(method, seed, **options).row.key

    assert key() == key(
        "FedProx:mu=1e-2", split=".2/.4/.40", metric="accuracy", backbone="SelfGCN:hidden=64"
    )
    changes = [
        {"seed": 1},
        {"lr": 0.1},
        {"noise": "pair:0.1"},
        {"clients": 2},
        {"features": "rows"},
    ]
    keys = [key(), key("fedprox:mu=1"), *(key(**change) for change in changes)]
    assert len(set(keys)) == len(keys)
