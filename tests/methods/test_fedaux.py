import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy

from fedbench import Method, Weights
from fedbench.testing import on_synthetic
from fedbench_methods._shared.embeddings import unit
from fedbench_methods.personalized.fedaux.line_kernel import smoothed
from fedbench_methods.personalized.fedaux.method import VECTOR, FedAux, principal_angle
from helpers import densely_smoothed, near, same_predictions

H = torch.tensor([[2.0, 0], [0, 1], [-1, 0]])
PERSONALIZED = {"protocol": "personalized", "backbone": "gcn:hidden=16"}


def z_of(h, vector, **values):
    method = FedAux(**values)
    return smoothed(h, method.scores(h, vector), method.sigma)


def draws(*shape, seed=0, dtype=torch.float64):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=dtype)


def test_the_forward_pass_by_hand():
    a = torch.tensor([1.0, 0])
    assert z_of(H, a).numpy() == near(
        [[1.429585, 0.265388], [0.211942, 0.576117], [-0.694973, 0.265388]], 6
    )
    assert z_of(H, a, score="paper").numpy() == near(
        [[1.285976, 0.249701], [-0.020050, 0.465836], [-0.418852, 0.413332]], 6
    )
    a = torch.tensor([0.6, 0.8], requires_grad=True)
    entry = z_of(H, a)[0, 0]
    assert entry.item() == near(0.802229, 6)
    assert torch.autograd.grad(entry, a)[0].numpy() == near([0.439743, -0.329808], 5)


@given(st.integers(0, 999))
def test_invariants(seed):
    h, a = draws(7, 3, seed=seed), draws(3, seed=seed + 1).requires_grad_()
    z = z_of(h, a)
    assert torch.allclose(z_of(h, a, sigma=1e5), h.mean(dim=0).expand(7, 3), atol=1e-7)
    assert torch.allclose(z_of(h, -a), z)
    assert torch.allclose(z_of(h.flip(0), a), z.flip(0))
    assert torch.autograd.grad(z[0, 0], a)[0].dot(a).item() == pytest.approx(0, abs=1e-12)


def test_a_narrow_kernel_leaves_distinct_nodes_alone_and_zero_rows_are_harmless():
    assert torch.allclose(z_of(H, torch.tensor([1.0, 0]), sigma=0.001), H, atol=1e-5)
    for score in ("cosine", "paper"):
        h, a = torch.zeros(3, 2, requires_grad=True), torch.ones(2, requires_grad=True)
        assert all(
            g.isfinite().all() for g in torch.autograd.grad(z_of(h, a, score=score).sum(), [h, a])
        )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("sigma", [10, 1, 0.5, 0.251, 0.24, 0.1, 0.02])
def test_the_fast_kernels_match_the_dense_one_in_values_and_gradients(sigma, dtype):
    def results(kernel, dtype):
        h, s = draws(1000, 8).to(dtype).requires_grad_(), torch.linspace(-1, 1, 1000).to(dtype)
        z = kernel(h, s.requires_grad_(), sigma)
        return z, *torch.autograd.grad((z * draws(1000, 8, seed=1)).sum(), [h, s])

    exact = sigma > 0.25 and dtype == torch.float64
    pairs = zip(results(smoothed, dtype), results(densely_smoothed, torch.float64), strict=True)
    for (ours, dense), limit in zip(
        pairs, [1e-7, 1e-7, 1e-5] if exact else [3e-5, 3e-5, 5e-4], strict=True
    ):
        assert (ours - dense).norm() / dense.norm() < limit


def test_the_mixture_by_hand():
    server = on_synthetic(FedAux()).server
    vectors = torch.tensor([[1, 0], [0.8, 0.6], [0, 1]])
    server.aggregate(
        {p: Weights({"v": torch.tensor(p.id + 1.0), VECTOR: vectors[p.id]}) for p in server.peers}
    )
    mixed = [server.download(peer) for peer in server.peers]
    assert server.shares[0].numpy() == near([0.880762, 0.119198, 0.000040], 6)
    assert [each["v"].item() for each in mixed] == near([1.119278, 1.898566, 2.981925], 6)
    assert mixed[0][VECTOR].numpy() == near([0.976120, 0.071559], 6)


def test_with_equal_shares_and_no_masks_it_is_fedavg_on_its_model():
    class Averaged(Method):
        def build(self, backbone):
            return FedAux(masks=False).build(backbone)

    fedavg = on_synthetic(Averaged(), **PERSONALIZED).run()
    for values, is_same in (({}, True), ({"alpha": 1e4}, False), ({"masks": True}, False)):
        trial = on_synthetic(FedAux(**{"alpha": 0, "masks": False} | values), **PERSONALIZED).run()
        assert same_predictions(trial, fedavg, 1e-5) == is_same


@pytest.mark.parametrize("renormalize", [False, True])
def test_one_vector_starts_everywhere_and_trains(renormalize):
    method = FedAux(renormalize=renormalize, start="gaussian")
    trial = on_synthetic(method, weight_decay=0, **PERSONALIZED)
    start = trial.clients[0].vector.clone()
    assert start.equal(trial.clients[1].vector)
    assert (start < 0).any()
    vector = trial.run().clients[0].vector
    assert not vector.allclose(start)
    assert (vector.norm().item() == pytest.approx(1)) == renormalize
    assert all(0 < angle <= 90 for angle in trial.logged("principal_angle"))
    assert min(trial.logged("score_spread")) > 0


def test_the_angle_to_the_first_principal_component():
    h = torch.tensor([[2.0, 5], [-2, 5], [0, 6], [0, 4]])
    assert principal_angle(h, torch.tensor([-(3**0.5), 1])).item() == near(30, 3)


@pytest.mark.parametrize(
    ("sign", "first", "angle"), [(1, [0.763386, 0.645942], 0), (-1, [0.613941, 0.789352], 90)]
)
def test_ojas_rule_needs_a_plus_where_the_paper_prints_a_minus(sign, first, angle):
    h = torch.tensor([[6**0.5, 0], [-(6**0.5), 0], [0, 2**0.5], [0, -(2**0.5)]])
    path = [unit(torch.ones(2))]
    for _ in range(200):
        path.append(unit(path[-1] + sign * 0.1 * (h.T @ h / 4) @ path[-1]))
    assert path[1].numpy() == near(first, 6)
    assert principal_angle(h, path[-1]).item() == near(angle, 2)


def test_the_real_gradient_vanishes_where_the_theorem_has_it_grow():
    h = torch.tensor([[2, 0], [0, 1], [-1, 0], [-1, -1]], dtype=torch.float64)

    def gradient_norm(sigma):
        a = torch.tensor([0.6, 0.8], dtype=torch.float64, requires_grad=True)
        loss = cross_entropy(smoothed(h, h @ a, sigma), torch.tensor([0, 1, 1, 0]))
        return torch.autograd.grad(loss, a)[0].norm().item()

    assert gradient_norm(1) == near(0.326432, 6)
    assert gradient_norm(0.1) == pytest.approx(5.9e-6, rel=0.05)


def test_a_wide_kernel_with_a_label_free_loss_does_follow_the_covariance():
    h = draws(50, 3) * torch.tensor([2, 1, 0.5])
    h, a = h - h.mean(dim=0), unit(draws(3, seed=1)).requires_grad_()
    covariance = h.T @ h / 50
    (gradient,) = torch.autograd.grad(-(smoothed(h, h @ a, 100) * h).sum() / 50, a)
    predicted = -4 / 100**2 * covariance @ covariance @ a
    assert (gradient - predicted).norm() / predicted.norm() < 2e-3


def test_the_mlp_head_adds_a_masked_hidden_layer():
    linear, mlp = (on_synthetic(FedAux(head=head)).clients[0].model for head in (None, "mlp"))
    assert len(mlp.masks) == len(linear.masks) + 1
    assert (mlp.network.head.weight.shape, mlp.network.last.weight.shape) == ((64, 128), (3, 64))
