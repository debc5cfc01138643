"""FedAvg with nothing but the engine's kernels, which no tuning of the engine can outrun."""

from dataclasses import replace

import torch

from fedbench.models.kernels.fused_gcn import cross_entropy_gradients, fused_gcn
from our_loop import federation_of, scorer_of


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
        self.clients = clients
        self.targets, self.optimizer = lockstep._targets, lockstep._optimizer
        self.shares = torch.tensor([federation.peers[client.id].weight for client in clients])

    def train(self, weights):
        torch._foreach_copy_(self.stacks, weights)
        for _ in range(3):
            _, gradients = cross_entropy_gradients(self.training, self.layers, self.targets)
            for stack, gradient in zip(self.stacks, gradients, strict=True):
                stack.grad = gradient
            self.optimizer.step()
        for stack in self.stacks:
            stack.grad = None


class BareFedAvg:
    """Has no messages, hooks, checks, logs or scores. It goes on from the engine's first round."""

    def __init__(self, job):
        federation = federation_of(job)
        federation.run_round()
        self.groups = [Group(federation, each) for each in federation._cohort._locksteps]
        self.weights = list(federation.server.weights.values())

    @torch.no_grad()
    def round(self):
        parts = []
        for group in self.groups:
            group.train(self.weights)
            parts.append([self.part_of_the_mean(stack, group.shares) for stack in group.stacks])
        self.weights = [sum(others, first) for first, *others in zip(*parts, strict=True)]
        layers = [self.weights[:2], self.weights[2:]]
        return [fused_gcn(group.scoring, layers).logits for group in self.groups]

    def part_of_the_mean(self, stack, shares):
        return torch.tensordot(shares, stack, 1)


class DutifulFedAvg(BareFedAvg):
    """Adds the two duties of any run: the server gets copies, and the round is scored."""

    def __init__(self, job):
        super().__init__(job)
        self.scorer = scorer_of(job)

    def round(self):
        logits = {
            client.id: own
            for group, stack in zip(self.groups, super().round(), strict=True)
            for client, own in zip(group.clients, stack, strict=True)
        }
        self.scorer.add([logits[id] for id in sorted(logits)])

    def part_of_the_mean(self, stack, shares):
        return super().part_of_the_mean(stack.clone(), shares)
