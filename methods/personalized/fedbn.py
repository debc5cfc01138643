from torch import nn
from torch.nn.functional import batch_norm

from fedbench import ALL_TASKS, Graph, Method, Model, ModelFactory, Output, dropout, param


class Normalised(Model):
    """The backbone, batch norm, a ReLU and a linear head."""

    def __init__(self, backbone: ModelFactory) -> None:
        super().__init__()
        self.encoder, self.dropout = backbone(outputs=backbone.hidden, head=False), backbone.dropout
        self.norm = nn.BatchNorm1d(backbone.hidden)
        self.head = nn.Linear(backbone.hidden, backbone.classes)

    def forward(self, graph: Graph) -> Output:
        z, norm = self.encoder(graph).logits, self.norm
        is_batch = self.training and len(z) > 1  # a single row has no variance
        z = batch_norm(z, norm.running_mean, norm.running_var, norm.weight, norm.bias, is_batch)
        hidden = z.relu()
        return Output(self.head(dropout(hidden, self.dropout, self.training)), hidden, z)


class FedBN(Method):
    """FedAvg, except that each client keeps its batch norm: the statistics, scales and shifts.

    It was made for clients whose features differ. Where their classes differ, normalising also
    removes the shift in the mean that this causes.
    """

    tasks = ALL_TASKS
    citation = (
        "Li, Jiang, Zhang, Kamp and Dou. FedBN: Federated Learning on Non-IID Features via Local "
        "Batch Normalization. ICLR 2021."
    )
    departures = (
        "The authors' network for digits has batch norm in every hidden layer. Of the built-in "
        "backbones, only gin has batch norm. Any other backbone gets one batch norm after its last "
        "layer, followed by a linear head. It then has one layer more than FedAvg's model, except "
        "on the node task with `head=true`.",
        "A layer counts as batch norm if its name is `norm`. The authors' code also recognises "
        "these layers by name.",
        "The server's average uses the protocol's client weights. The authors' code weights all "
        "clients equally.",
        "A client that never trains is scored with batch norm as it was initialised.",
    )

    private: bool = param(True, doc="false averages the batch norm too")

    def build(self, backbone: ModelFactory) -> Model:
        model = backbone()
        has_norm = any(isinstance(each, nn.BatchNorm1d) for each in model.modules())
        return model if has_norm else Normalised(backbone)

    def is_shared(self, name: str) -> bool:
        return not (self.private and "norm" in name.split("."))
