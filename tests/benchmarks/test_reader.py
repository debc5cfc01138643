"""Reading a user's folder, at two sizes ten times apart."""

import numpy as np
import pytest

from fedbench import read_graph


@pytest.mark.parametrize("nodes", [20_000, 200_000])
def test_read_a_folder(benchmark, tmp_path, nodes):
    rng = np.random.default_rng(0)
    columns = np.column_stack([np.arange(nodes), np.arange(nodes) % 7, rng.random((nodes, 16))])
    header = ",".join(["id", "label", *(f"x{n}" for n in range(16))])
    np.savetxt(
        tmp_path / "nodes.csv", columns, "n%d,c%d" + ",%.5f" * 16, header=header, comments=""
    )
    edges = rng.integers(nodes, size=(10 * nodes, 2))
    np.savetxt(tmp_path / "edges.csv", edges, "n%d,n%d", header="source,target", comments="")
    benchmark.group = "reading 16 features and 10 edges for each node"
    benchmark.pedantic(read_graph, [tmp_path], rounds=2)
