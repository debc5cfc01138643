from fedbench import param

from .._shared.controls import ControlClient, ControlServer
from .feddyn import DynClient, DynServer, FedDyn


class DCClient(ControlClient, DynClient):
    """In this order, a control is the mean gradient of the loss and the drift penalty."""


class DCServer(ControlServer, DynServer):
    pass


class FedDC(FedDyn):
    """FedDyn's drift penalty together with SCAFFOLD's gradient correction.

    The local loss is f_k(v) + (alpha / 2) ||v + h_k - w||^2 + <v, c - c_k>, where h_k is the sum of
    the client's past displacements and c_k its control. The plain average is scored.
    """

    citation = (
        "Gao, Fu, Li, Chen, Xu and Xu. FedDC: Federated Learning with Non-IID Data via Local Drift "
        "Decoupling and Correction. CVPR 2022."
    )
    departures = (
        "A control variate is the mean of a round's gradients. Under plain SGD without weight "
        "decay, that equals the authors' formula. Unlike their formula, it still has the size of a "
        "gradient under Adam.",
        "The server's average uses the protocol's client weights, and gradients are clipped to the "
        "length that --clip sets.",
        "Clients use the authors' plain SGD under every protocol, as FedDyn's do. With momentum or "
        "Adam the model oscillates, and can collapse.",
    )
    client = DCClient
    server = DCServer

    strength: float = param(
        0.1, search=(0.001, 0.01, 0.1, 1.0), minimum=0, doc="weight of the drift penalty (alpha)"
    )
