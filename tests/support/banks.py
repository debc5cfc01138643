"""A generated table of accounts at five banks, 3% of them frauds."""

import numpy as np
import pandas as pd

BANKS = ["Alder", "Birch", "Cedar", "Elm", "Fir"]


def accounts(size=5000, seed=0, missed=0, accused=0):
    """Nodes, edges, and the true labels. Some frauds are labelled ok, and some others fraud."""
    rng = np.random.default_rng(seed)
    is_fraud, bank = rng.permutation(size) < 0.03 * size, rng.integers(5, size=size)
    true = np.where(is_fraud, "fraud", "ok")
    label = true.copy()
    label[rng.choice(np.flatnonzero(is_fraud), missed, replace=False)] = "ok"
    label[rng.choice(np.flatnonzero(~is_fraud), accused, replace=False)] = "fraud"
    nodes = pd.DataFrame(
        {
            "id": [f"{n:05}" for n in range(size)],
            "label": label,
            "client": np.array(BANKS)[bank],
            "balance": rng.lognormal(8, 1, size).round(2),
            "months": (60 + 18 * (rng.normal(size=size) - 1.5 * is_fraud)).round(),
            "transfers": rng.poisson(4 + 4 * is_fraud),
            "channel": np.where(rng.random(size) < 0.3 + 0.4 * is_fraud, "online", "branch"),
        }
    )
    # Frauds deal with each other more than by chance, and most accounts within their bank.
    group = np.where(is_fraud, bank + 5, bank)
    source = np.repeat(np.arange(size), 3)
    wanted = np.where(rng.random(len(source)) < 0.5, group[source], bank[source])
    wanted = np.where(rng.random(len(source)) < 0.1, rng.integers(5, size=len(source)), wanted)
    order, sizes = np.argsort(group), np.bincount(group, minlength=10)
    target = order[(sizes.cumsum() - sizes)[wanted] + rng.integers(sizes[wanted])]
    ids = nodes["id"].to_numpy()
    return nodes, pd.DataFrame({"source": ids[source], "target": ids[target]}), true


def write_accounts(folder, size=600, **options):
    nodes, edges, _ = accounts(size, **options)
    return write_tables(folder, nodes, edges)


def write_tables(folder, nodes, edges):
    folder.mkdir(parents=True, exist_ok=True)
    nodes.to_csv(folder / "nodes.csv", index=False)
    edges.to_csv(folder / "edges.csv", index=False)
    return folder


def write_even_classes(folder, banks, each=50):
    """So that a small graph has enough of both classes, young accounts count as frauds."""
    nodes, edges, _ = accounts(banks * each)
    nodes["client"] = np.repeat([*BANKS, "Oak", "Pine"][:banks], each)
    nodes["label"] = np.where(nodes["months"] > 55, "ok", "fraud")
    return write_tables(folder, nodes, edges)
