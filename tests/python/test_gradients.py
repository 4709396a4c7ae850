import runpy
from pathlib import Path

import krylith
import numpy as np
import pytest
import scipy.sparse as sp
from krylith import _core

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")
TIGHT = {"rtol": 1e-13}


@pytest.fixture(params=[(float, True), (float, False), (complex, True), (complex, False)], ids=str)
def system(request, random):
    dtype, is_hermitian = request.param
    A = random(5, 5, dtype=dtype) * (abs(np.subtract.outer(range(5), range(5))) < 2)
    return sp.csr_array((A + A.conj().T if is_hermitian else A) + 5 * np.eye(5)), random(
        5, dtype=dtype
    )


def leaves(torch, *arrays):
    return [torch.tensor(array, requires_grad=True) for array in arrays]


@pytest.mark.parametrize("layout", ["to_sparse_csr", "to_sparse_coo", "to_dense"])
def test_torch_gradients_are_those_of_the_dense_solve(torch, system, layout):
    dense, b = leaves(torch, system[0].toarray(), system[1])
    A = getattr(dense.detach(), layout)().requires_grad_()
    for ours, theirs in (
        (krylith.solve(A, b, **TIGHT), torch.linalg.solve(dense, b)),
        (krylith.matrix(A) @ b, dense @ b),
    ):
        of_a, of_b = torch.autograd.grad((ours**3).real.sum(), (A, b))
        expected = torch.autograd.grad((theirs**3).real.sum(), (dense, b))
        assert of_a.layout == A.layout
        torch.testing.assert_close(
            of_a.to_dense(), expected[0] * ((dense != 0) | (layout == "to_dense"))
        )
        torch.testing.assert_close(of_b, expected[1])


def test_torch_passes_gradcheck(torch, system):
    A, b = system
    where = torch.tensor(np.array(A.tocoo().coords, np.int64))

    def solved(values, b):
        own = torch.sparse_coo_tensor(where, values, check_invariants=True)
        return krylith.solve(own, b, method="gmres", preconditioner="ilu0", **TIGHT)

    def batched(values, b):
        return krylith.batch.solve(A, values, b, config="gmres", **TIGHT)[0]

    for function, arrays in (
        (solved, (A.data, np.c_[b, b**2])),
        (batched, (np.stack([A.data, A.data + 0.1]), np.stack([b, b**2]))),
        (lambda b: krylith.solve(A, b, **TIGHT) + krylith.matrix(A) @ b, (b,)),
    ):
        inputs = leaves(torch, *arrays)
        assert torch.autograd.gradcheck(function, inputs, fast_mode=True, nondet_tol=1e-12)
    # Not every release of PyTorch can differentiate its sparse constructors twice.
    assert torch.autograd.gradgradcheck(
        lambda dense, b: krylith.solve(dense, b, **TIGHT),
        leaves(torch, A.toarray(), b),
        fast_mode=True,
        nondet_tol=1e-10,
    )


def test_a_training_loop_sets_up_once_and_each_solve_keeps_its_values(
    torch, laplacian, monkeypatch
):
    built = []
    monkeypatch.setattr(
        _core, "solver", lambda *given, make=_core.solver: built.append(1) or make(*given)
    )
    krylith.forget_setups()
    A = torch.tensor(laplacian.toarray()).to_sparse_coo()
    b, (scale,) = torch.ones(324, dtype=torch.float64), leaves(torch, np.float64(2))
    # Both forward passes come before either backward pass.
    first, second = (krylith.solve(A * s, b, config="cg(pc=amg)").sum() for s in (scale, scale**2))
    (first + second).backward()
    torch.testing.assert_close(scale.grad, (-first / 2 - second).detach())
    assert len(built) == 1


def test_torch_raises_where_a_solve_fails(torch):
    A, b = leaves(torch, np.array([[1.0, 0], [1, 0]]), np.ones(2))
    x = krylith.solve(A, b, method="gmres", preconditioner="none")
    with pytest.raises(krylith.ConvergenceError, match="backward"):
        x[1].backward()
    with pytest.raises(krylith.ConvergenceError):
        krylith.solve(A, b * torch.tensor([1, 2]))
    with pytest.raises(krylith.ConvergenceError, match="system 0"):
        krylith.batch.solve(A[None], b[None] * torch.tensor([1, 2]))
    with pytest.raises(TypeError, match="detach"):
        krylith.cg(A.detach(), b)
    with torch.no_grad():
        assert not (krylith.matrix(A) @ b).requires_grad


def test_jax_gradients_are_those_of_the_dense_solve(jax, system):
    from jax.experimental import sparse

    A, b = system
    jnp, coords = jax.numpy, np.array(A.tocoo().coords)
    # The BCOO has padding, as JAX leaves it.
    forms = (
        lambda v: jnp.zeros((5, 5), v.dtype).at[tuple(coords)].set(v),
        lambda v: sparse.BCOO((jnp.append(v, 7), np.r_[coords.T, [[5, 5]]]), shape=(5, 5)),
        lambda v: sparse.BCSR((v, A.indices, A.indptr), shape=(5, 5)),
    )

    def gradient(solve, multiply, form):
        return jax.grad(lambda v, b: (solve(form(v), b) * multiply(form(v), b)).real.sum(), (0, 1))

    expected = jax.jit(gradient(jnp.linalg.solve, jnp.matmul, forms[0]))(A.data, b)
    for form in forms:
        ours = gradient(
            lambda A, b: krylith.solve(A, b, **TIGHT), lambda A, x: krylith.matrix(A) @ x, form
        )
        for found, wanted in zip(
            (ours if form is forms[1] else jax.jit(ours))(A.data, b), expected, strict=True
        ):
            np.testing.assert_allclose(found, wanted, atol=1e-11)


def test_jax_maps_solves_and_differentiates_batches(jax, random):
    from jax.test_util import check_grads

    matrices, b = random(3, 4, 4, dtype=complex) + 4 * np.eye(4), random(3, 4, dtype=complex)
    for axes, A in (((0, 0), matrices), ((None, 0), matrices[0])):
        found = jax.jit(jax.vmap(lambda A, b: krylith.solve(A, b, **TIGHT), axes))(A, b)
        np.testing.assert_allclose(found, np.linalg.solve(A, b[..., None])[..., 0], atol=1e-11)
    check_grads(jax.jit(lambda A, b: krylith.batch.solve(A, b, **TIGHT)[0]), (matrices, b), 1)
    ours = krylith.matrix(matrices[0])
    check_grads(jax.jit(lambda b: ours @ krylith.solve(ours, b**2, **TIGHT)), (b[0],), 1)


def test_jax_raises_where_a_solve_fails(jax):
    A = jax.numpy.array([[1.0, 0], [1, 0]])
    gradient = jax.grad(lambda b: krylith.solve(A, b, method="gmres", preconditioner="none")[1])
    with pytest.raises(krylith.ConvergenceError, match="backward"):
        gradient(np.ones(2))
    with pytest.raises(jax.errors.JaxRuntimeError, match="backward"):
        jax.jit(gradient)(np.ones(2)).block_until_ready()


@pytest.mark.parametrize("framework", ["jax", "torch"])
def test_the_examples_recover_their_coefficient(framework):
    pytest.importorskip(framework)
    example = Path(__file__).resolve().parents[2] / "examples" / f"diffusion_{framework}.py"
    with pytest.raises(SystemExit, match="False"):
        runpy.run_path(str(example))


@pytest.mark.parametrize("layout", ["to_sparse_coo", "to_dense"])
@pytest.mark.parametrize(
    "use", [krylith.Solver, krylith.info, krylith.splu, lambda A: krylith.spsolve(A, np.ones(2))]
)
def test_what_is_not_differentiable_says_so(torch, use, layout):
    A = getattr(torch.eye(2, dtype=torch.float64), layout)().requires_grad_()
    with pytest.raises(TypeError, match="needs a gradient"):
        use(A)
