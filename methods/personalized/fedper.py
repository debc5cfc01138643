from collections.abc import Iterator

from torch import nn

from fedbench import (
    ALL_TASKS,
    InputError,
    Method,
    Model,
    ModelFactory,
    param,
)


def layers(module: nn.Module, prefix: str = "") -> Iterator[str]:
    """The name of each layer that has parameters, in the order in which the model made them."""
    yield from (f"{prefix}{name}" for name, _ in module.named_parameters(recurse=False))
    for name, child in module.named_children():
        if isinstance(child, Model | nn.ModuleList | nn.Sequential):
            yield from layers(child, f"{prefix}{name}.")
        elif list(child.parameters()):
            yield f"{prefix}{name}"


class FedPer(Method):
    """Averages the first layers, while each client keeps the last ones to itself.

    Base and head train together, and all heads start from one draw.
    """

    tasks = ALL_TASKS
    citation = (
        "Arivazhagan, Aggarwal, Singh and Choudhary. Federated Learning with Personalization "
        "Layers. arXiv 1912.00818."
    )
    departures = (
        "The paper leaves open how many layers are private. Here only the linear head is.",
        "If the backbone has no head, as under the robust protocol, its last graph layer is "
        "private instead. That is a different method in practice. For the usual one, add head=true "
        "to the backbone.",
    )

    private: int = param(
        1, search=(1, 2), minimum=0, doc="last layers that are kept; 0 is FedAvg, and all is Local"
    )

    def build(self, backbone: ModelFactory) -> Model:
        model = backbone()
        if self.private > len(names := list(layers(model))):
            raise InputError(
                f"private={self.private} is more than the model's layers, which are "
                f"{', '.join(names)}. Keep fewer private."
            )
        return model

    def shared_names(self, model: Model) -> set[str]:
        kept = tuple(f"{layer}." for layer in list(layers(model))[::-1][: self.private])
        return {name for name in super().shared_names(model) if not f"{name}.".startswith(kept)}
