import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from fedbench import DataFile, Dataset, GraphData

from ._checksums import data_file

ADDRESS = "https://github.com/benedekrozemberczki/MUSAE/raw/5f901232957b6c9985d750aac48cda39a4b24285/input"
LANGUAGES, FEATURES = ("DE", "ENGB", "ES", "FR", "PTBR", "RU"), 3170
FILES = {"target": "{}_target.csv", "edges": "{}_edges.csv", "features": "{}.json"}


class Twitch(Dataset):
    """34,118 streamers, who use explicit language or not. Six language communities are clients."""

    citation = (
        "Rozemberczki, Allen and Sarkar. Multi-Scale Attributed Node Embedding. Journal of Complex "
        "Networks 2021."
    )
    licence = "GPL-3.0, which is that of the repository."

    def defaults(self, protocol: str) -> Mapping[str, object]:
        return {"partition": "given", "component": "all", "metric": "auroc"}

    def client_count(self) -> int:
        return len(LANGUAGES)

    def files(self) -> Sequence[DataFile]:
        return [
            data_file(f"Twitch/raw/{name.format(language)}", f"{ADDRESS}/{folder}")
            for language in LANGUAGES
            for folder, name in FILES.items()
        ]

    def read(self, paths: Sequence[Path]) -> GraphData:
        labels, edges, cells, clients = [], [], [], list[str]()
        triples = zip(LANGUAGES, paths[::3], paths[1::3], paths[2::3], strict=True)
        for language, target, links, features in triples:
            first = len(clients)
            # Two French streamers are listed twice.
            nodes = pd.read_csv(target).drop_duplicates("new_id").sort_values("new_id")
            labels += nodes["mature"].tolist()
            edges.append(first + pd.read_csv(links).to_numpy())
            lists = json.loads(features.read_bytes()).items()
            cells += [(first + int(node), column) for node, columns in lists for column in columns]
            clients += [language] * len(nodes)
        x = sparse.csr_array((np.ones(len(cells)), np.array(cells).T), (len(clients), FEATURES))
        return GraphData.from_edges(x > 0, np.concatenate(edges), labels, clients)
