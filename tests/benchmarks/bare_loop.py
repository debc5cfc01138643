"""FedAvg with nothing but the engine's kernels, which no tuning of the engine can outrun.

It has no messages, hooks, checks, logs or metrics.
"""

from dataclasses import replace

import torch

from fedbench.models.kernels.fused_gcn import cross_entropy_gradients, fused_gcn
from our_loop import federation_of


class TrustingFeatures:
    """Reuses the scored weights' X W for the next step, without comparing the weights."""

    def __init__(self, features):
        self.features, self.T, self.scored = features, features.T, None

    def __matmul__(self, weight):
        if weight.ndim == 2:
            self.scored = self.features._for_one @ weight
            return self.scored
        scored, self.scored = self.scored, None
        return self.features._for_stacks @ weight if scored is None else scored


class Group:
    """Takes over the batch, stacked weights and optimiser of clients that keep step."""

    def __init__(self, federation, lockstep):
        x, clients = TrustingFeatures(lockstep._wiring.x), lockstep.clients
        self.training = replace(lockstep._wiring, x=x)
        self.scoring = replace(
            federation._cohort._whole(clients, 2).wiring(), x=x, logits_only=True
        )
        self.layers, self.stacks = lockstep._layers, list(lockstep._stacks.values())
        self.targets, self.optimizer = lockstep._targets, lockstep._optimizer
        self.shares = torch.tensor([federation.peers[client.id].weight for client in clients])

    def train(self, weights):
        """Returns the group's part of the average."""
        torch._foreach_copy_(self.stacks, weights)
        for _ in range(3):
            _, gradients = cross_entropy_gradients(self.training, self.layers, self.targets)
            for stack, gradient in zip(self.stacks, gradients, strict=True):
                stack.grad = gradient
            self.optimizer.step()
        for stack in self.stacks:
            stack.grad = None
        return [torch.tensordot(self.shares, stack, 1) for stack in self.stacks]


class BareFedAvg:
    """Goes on from the engine's first round."""

    def __init__(self, job):
        federation = federation_of(job)
        federation.run_round()
        self.groups = [Group(federation, each) for each in federation._cohort._locksteps]
        self.weights = list(federation.server.weights.values())

    @torch.no_grad()
    def round(self):
        parts = zip(*(group.train(self.weights) for group in self.groups), strict=True)
        self.weights = [sum(others, first) for first, *others in parts]
        for group in self.groups:
            fused_gcn(group.scoring, [self.weights[:2], self.weights[2:]])
