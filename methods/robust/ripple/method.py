from dataclasses import replace

from torch import Tensor

from fedbench import Method, ModelFactory, param

from ..._shared.losses import corrected_losses
from .client import RippleClient
from .inputs import TeacherFeatures
from .model import NETWORK, RippleModel
from .server import RippleServer


class Ripple(Method):
    """Fits a linear teacher and the label noise in closed form, and trains a network on top.

    The teacher stacks three base predictions, none of which reads a node's own label: the exact
    leave-one-out predictions of ridge regression on the node's own features, the same on its
    propagated features, and the votes of the labels within two hops. With them as b_k, it takes
    P(class) = softmax(sum_k w_k b_k T^-1 + bias) and P(label) = P(class) T, where T is a noise
    transition matrix. Fisher scoring fits w >= 0, the bias and the noise rate to the observed
    labels. EM fits where wrong labels go, and each client infers its own rate. A second pass
    regresses the posterior of the true classes, with weights for classes and clients, and stacks
    again.

    The network is trained by FedAvg. With t the teacher's leave-one-out logits, f the network's and
    p = softmax(f + trust * t), a node's loss is (-ln sum_c p[c] T[c, y] + a CE(softmax(t), p)) /
    (1 + a). Here a is `pull` times the client's noise rate over the rate of random labels. The
    prediction is the teacher's logits plus s * f, where s rises from 0 to 1 over the first 30% of
    the rounds. So the first round that validation can select is the teacher alone.
    """

    citation = (
        "This project's own. It combines federated ridge regression, stacking of leave-one-out "
        "predictions, forward loss correction and distillation."
    )
    marks = ("in-house", "reads labels")
    departures = (
        "It was developed with this benchmark, on Cora, CiteSeer, PubMed, Photo, Facebook, Actor, "
        "Chameleon and Minesweeper, and had more attention than any of its rivals.",
        "One model serves all clients, but it reads a client's training labels when it predicts.",
        "Fitting the teacher needs every client, whatever --participation is, and takes at most 34 "
        "exchanges at the defaults. The teacher is fitted to sums over all clients' training "
        "nodes, so --averaging does not affect it.",
        "The server asks only for totals over the clients. Without secure aggregation it sees each "
        "client's part, and that of a client with few nodes gives away much of their features and "
        "labels.",
        "An attack on uploads forges the network's weights, and not the teacher's sums. So it "
        "understates the harm that a malicious client could do.",
        "In the second pass a label reaches its own node's prediction through the other nodes' "
        "posteriors. Where clients overlap, its copies are left out approximately, as in ridge.",
        "The teacher uses the edges whatever the backbone is.",
    )
    client = RippleClient
    server = RippleServer

    trust: float = param(
        0.75,
        search=(0.5, 0.75, 1.0),
        minimum=0,
        doc="share of the teacher's logits that is added in training",
    )
    pull: float = param(0.5, search=(0.1, 0.5, 2.0), minimum=0, doc="weight of the distillation")
    passes: int = param(2, search=(1, 2, 3), minimum=1, doc="how often the teacher is fitted")
    width: int = param(128, minimum=1, doc="most columns of the propagated features")
    hops: int = param(2, minimum=0, doc="hops of propagation in choosing the projection")
    length: bool = param(True, doc="keep the length of a projected row as a column")
    spectral: bool = param(True, doc="false penalises all directions alike")
    class_weights: bool = param(True, doc="weigh all classes alike after the first pass")
    neighbours: bool = param(True, doc="use the votes of nearby labels")
    correct: bool = param(True, doc="false takes all labels to be right")
    network: bool = param(True, doc="false scores the teacher alone")

    def build(self, backbone: ModelFactory) -> RippleModel:
        features = TeacherFeatures(backbone.features, self.width, self.length)
        # The teacher already holds the class prior, so the network's bias must not start there.
        network = replace(backbone, class_counts=())()
        return RippleModel(network, features, backbone.classes)

    def is_shared(self, name: str) -> bool:
        """Return whether the tensor travels in each round. The teacher is sent only once."""
        return name.startswith(NETWORK)

    def loss(self, logits: Tensor, y: Tensor) -> Tensor:
        """Return the forward-corrected loss plus the distillation term, as a weighted mean.

        A row of `y` holds P(the node's label | class), and then the teacher's probabilities times
        the weight of their term.
        """
        likelihood, taught = y.chunk(2, dim=1)
        distilled = -(taught * logits.log_softmax(dim=1)).sum(dim=1)
        return (corrected_losses(logits, likelihood) + distilled) / (1 + taught.sum(dim=1))
