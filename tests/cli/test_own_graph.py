import csv

import numpy as np
import pytest

import fedbench
from fedbench import GraphData, Partitioner
from fedbench.data.partitioner import partition
from fedbench.plugins import registry
from fedbench.plugins.choice import choose
from fedbench.plugins.plugin import Kind
from fedbench.running.execute import execute
from fedbench.testing.federations import small_job
from helpers import invoke, table

SIZE = 120
TRUE = np.arange(SIZE) % 2
WRONG = np.arange(SIZE) % 5 == 0
ROLES = np.array(["train", "val", "test"])[np.arange(SIZE) // 10 % 3]


def save(folder, **changes):
    """Two sites, with a feature that tells the true class, and every fifth label wrong."""
    columns = {
        "id": [f"p{n}" for n in range(SIZE)],
        "label": np.where(TRUE ^ WRONG, "ill", "fit"),
        "true_label": np.where(TRUE, "ill", "fit"),
        "client": np.where(np.arange(SIZE) < 60, "=north", "<b>south</b>"),
        "split": ROLES,
        "dose": 4 * TRUE - 2,
    } | changes
    columns = {name: cells for name, cells in columns.items() if cells is not None}
    folder.mkdir(exist_ok=True)
    with (folder / "nodes.csv").open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    (folder / "edges.csv").write_text("source,target\np0,p2\np2,p60\np1,p2")
    return folder


def test_natural_clients_a_given_split_and_real_noise(here, monkeypatch):
    monkeypatch.setenv("FEDBENCH_CACHE", str(here / "cache"))
    save(here / "my graph")
    run = "run --methods fedavg,local --datasets 'my graph' --seeds 2 --rounds 20 --save --jobs 1"
    assert invoke(run).exit_code == 0
    for row in table(here / "results"):
        assert (row["dataset"], row["clients"], row["noise_rate"]) == ("my graph", "2", "0.2")
        assert (float(row["score"]), float(row["val_score"])) == (100, 80)
    saved = fedbench.load("results").saved[0]
    assert (saved.nodes[0], saved.classes.tolist()) == ("p60", ["fit", "ill"])
    assert "| =north" in invoke("report results --by client").stdout
    assert sorted(path.name for path in here.iterdir()) == ["my graph", "results"]
    assert "4 of 4 runs are already" in invoke("run --suite results").stderr


def test_clients_is_an_error_unless_the_graph_is_cut_anew(here):
    run = f"run --methods fedavg --datasets {save(here / 'g')} --clients 3 --dry-run"
    result = invoke(run)
    assert (result.exit_code, "Leave out --clients" in result.stderr) == (2, True)
    assert "3 clients" in invoke(f"{run} --partition random").stdout


@pytest.mark.parametrize("protocol", ["robust", "personalized"])
def test_true_labels_reach_no_method_and_the_graph_stays_whole(tmp_path, protocol):
    def record(true):
        folder = save(
            tmp_path / "g", true_label=np.where(true, "ill", "fit"), client=None, split=None
        )
        options = {"noise": "instance:0.1", "partition": "dirichlet:5", "protocol": protocol}
        job = small_job("fedavg", datasets=folder, **options)
        assert (job.scenario.graph.size, job.scenario.graph.features.max()) == (SIZE, 2)
        return execute(job)

    first, second = record(TRUE), record(1 - TRUE)
    assert first.diagnostics == second.diagnostics
    assert first.curves["val_accuracy"] == second.curves["val_accuracy"]
    assert first.row.score == pytest.approx(100 - second.row.score)


@pytest.mark.parametrize("noise", ["uniform:0.2", "instance:0.2"])
def test_unlabelled_nodes_neither_train_nor_count(tmp_path, noise):
    labels = np.where(np.arange(SIZE) % 3, TRUE.astype(str), "")
    folder = save(tmp_path / "g", label=labels, true_label=None, split=None, client=None)
    job = small_job("aura", datasets=folder, noise=noise)
    assert ((job.scenario.layout.roles == 0) == (labels == "")).all()
    assert execute(job).row.status == "ok"


def test_inspect(here):
    result = invoke(f"inspect --datasets {save(here / 'g')} --format csv --figure clients.png")
    assert result.stdout.splitlines()[1:4] == [
        "Client,Nodes,Edges,Cut,Homophily,Train,Val,Test,Noise",
        "<b>south</b>,60,0,1,'-,20,20,20,0.20",
        "'=north,60,2,1,0.50,20,20,20,0.20",
    ]
    assert result.stdout.splitlines()[-1] == "'=north,30,30"
    assert (here / "clients.png").read_bytes().startswith(b"\x89PNG")


NODES = np.arange(60)
SHAPES = {
    "star": np.stack([0 * NODES, NODES], axis=1),
    "ring": np.stack([NODES, np.roll(NODES, 1)], axis=1),
    "pairs": NODES.reshape(-1, 2),
    "no edges": np.zeros((0, 2), int),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("item", ["louvain", "metis", "random", "dirichlet:1", "overlap:copies=2"])
def test_every_partitioner_on_odd_shapes(shape, item):
    graph = GraphData.from_edges(np.ones((60, 1)), SHAPES[shape], NODES % 2)
    assert len(partition(choose(Partitioner, item).plugin, graph, 4, np.random.default_rng(0))) == 4


@pytest.mark.parametrize("name", registry.installed(Kind.METHODS))
def test_every_method_on_odd_shapes_without_features(tmp_path, name):
    """Each shape is one client."""
    edges = np.concatenate([each + 60 * client for client, each in enumerate(SHAPES.values())])
    np.savez(
        tmp_path / "g.npz", edges=edges, labels=np.arange(240) % 3, client=np.arange(240) // 60
    )
    job = small_job(name, datasets=tmp_path / "g.npz", clients=None, rounds=4, local_steps=1)
    assert execute(job).row.status == "ok"


def test_a_column_that_is_nearly_client_and_data_that_has_changed_are_both_said(here, in_process):
    (here / "g").mkdir()
    (here / "g/edges.csv").write_text("source,target")
    for size, has_changed in ((40, False), (50, True)):
        lines = [f"{n},{n % 2},{n % 3}" for n in range(size)]
        (here / "g/nodes.csv").write_text("\n".join(["id,label,Clients", *lines]))
        said = invoke("run --methods fedavg --datasets ./g --clients 1 --rounds 1 --seeds 1").stderr
        assert "'Clients' is read as a feature. If it is the client, rename it" in said
        assert ("g has changed between runs" in said) == has_changed
