"""The tables of `fedbench inspect`."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..document import Document, Table, Text, headed
from ..formatting import number

LEGEND = (
    '"Cut" counts the edges that lead to other clients, and so are lost. "Homophily" is the share '
    'of edges that join two nodes of one class. "Noise" is the share of training labels that are '
    "wrong. Classes are counted over all of a client's nodes, by their clean labels."
)


@dataclass(frozen=True, kw_only=True)
class ClientFacts:
    name: str
    nodes: int
    edges: int
    cut_edges: int
    homophily: float | None
    split: tuple[int, int, int]
    noise_rate: float | None
    class_counts: Sequence[int]


@dataclass(frozen=True, kw_only=True)
class Inspection:
    title: str
    summary: str
    classes: Sequence[str]
    clients: Sequence[ClientFacts]


def clients_document(inspections: Sequence[Inspection]) -> Document:
    sizes = headed("Client", "Nodes", "Edges", "Cut", "Homophily", "Train", "Val", "Test", "Noise")
    tables = []
    for each in inspections:
        lines = [
            [
                Text(client.name),
                *(number(n, "d") for n in (client.nodes, client.edges, client.cut_edges)),
                number(client.homophily, ".2f"),
                *(number(count, "d") for count in client.split),
                number(client.noise_rate, ".2f"),
            ]
            for client in each.clients
        ]
        counts = [[Text(c.name), *(number(n, "d") for n in c.class_counts)] for c in each.clients]
        tables += [
            Table(title=each.title, lead=each.summary, headers=sizes, lines=lines),
            Table(
                title=f"Classes: {each.title}",
                headers=headed("Client", *each.classes),
                lines=counts,
            ),
        ]
    return Document(title="Clients", tables=tables, paragraphs=[LEGEND])
