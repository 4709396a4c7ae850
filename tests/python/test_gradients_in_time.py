"""A gradient belongs to the values and the options that its forward pass saw."""

import gc
import os
import subprocess
import sys

import krylith
import numpy as np
import pytest
import scipy.sparse as sp

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")
ORDER = 12
K = sp.diags_array([-1.3, 2.0, -0.7], offsets=[-1, 0, 1], shape=(ORDER, ORDER))
STEPS = [sp.csr_array(sp.eye_array(ORDER) + 0.01 * 1.2**k * K) for k in range(20)]
START, WEIGHTS = np.random.default_rng(0).standard_normal((2, ORDER))
WAYS = ["matrix", "scipy", "numpy", "product", "transpose", "sum", "solver", "factors"]


def stepper(way, device):
    """A function that takes a step with a new matrix, and that step as a dense matrix."""
    S, D = STEPS[0].copy(), STEPS[0].toarray()
    A, one = (krylith.matrix(M, device=device) for M in (S, sp.eye_array(ORDER)))
    kept = krylith.lu(A) if way == "factors" else krylith.Solver(A, rtol=1e-12)
    systems = {"matrix": A, "scipy": S, "numpy": D, "transpose": A.T, "sum": 2 * A - one}

    def step(new, u):
        A.set_values(new.data)
        S.data[:], D[:] = new.data, new.toarray()
        if way in systems:
            return krylith.solve(systems[way], u, rtol=1e-12)
        kept.refresh()
        return (A if way == "product" else kept) @ u

    def dense(new):
        M = new.toarray()
        M = {"transpose": M.T, "sum": 2 * M - np.eye(ORDER)}.get(way, M)
        return M if way == "product" else np.linalg.inv(M)

    return step, dense


def through(step, u, steps=STEPS):
    for new in steps:
        u = step(new, u)
    return u


def expected(dense, steps=STEPS):
    return through(lambda new, g: dense(new).T @ g, WEIGHTS, steps[::-1])


def assert_near(found, wanted, tolerance=1e-8):
    assert np.linalg.norm(np.asarray(found) - wanted) <= tolerance * np.linalg.norm(wanted)


@pytest.mark.parametrize("way", WAYS)
def test_torch_steps_with_changing_values(torch, device, way):
    step, dense = stepper(way, device)
    u = torch.tensor(START, requires_grad=True)
    (through(step, u) @ torch.tensor(WEIGHTS)).backward()
    assert_near(u.grad.cpu(), expected(dense))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("is_compiled", [False, True])
def test_jax_steps_with_changing_values(jax, device, way, is_compiled):
    step, dense = stepper(way, device)
    gradient = jax.grad(lambda u: through(step, u) @ WEIGHTS)
    assert_near((jax.jit(gradient) if is_compiled else gradient)(START), expected(dense))


def test_torch_steps_with_tensors_that_change_in_place(torch):
    values = torch.tensor(STEPS[0].data)
    A = torch.sparse_csr_tensor(*map(torch.tensor, (STEPS[0].indptr, STEPS[0].indices)), values)
    rows = STEPS[0].data[None].copy()

    def step(new, u):
        values[:], rows[:] = torch.tensor(new.data), new.data
        return krylith.batch.solve(new, rows, krylith.solve(A, u, rtol=1e-12)[None], config="lu")[
            0
        ][0]

    u = torch.tensor(START, requires_grad=True)
    (through(step, u) @ torch.tensor(WEIGHTS)).backward()
    assert_near(u.grad.cpu(), expected(lambda new: np.linalg.inv((new @ new).toarray())))


def test_the_gradient_in_values_that_change_with_time(torch, jax):
    from jax.experimental.sparse import BCOO

    where = np.array(STEPS[0].tocoo().coords, np.int64)

    def loss(solve, rate, u):
        return (through(lambda new, u: solve(new, rate, u), u) ** 2).sum()

    wanted = jax.grad(
        lambda rate: loss(lambda M, r, u: jax.numpy.linalg.solve(r * M.toarray(), u), rate, START)
    )(0.9)

    def in_jax(new, rate, u):
        return krylith.solve(BCOO((rate * new.data, where.T), shape=K.shape), u, rtol=1e-12)

    def in_torch(new, rate, u):
        A = torch.sparse_coo_tensor(torch.tensor(where), rate * torch.tensor(new.data))
        return krylith.solve(A, u, rtol=1e-12)

    assert_near(jax.grad(lambda rate: loss(in_jax, rate, START))(0.9), wanted)
    rate = torch.tensor(0.9, dtype=torch.float64, requires_grad=True)
    loss(in_torch, rate, torch.tensor(START)).backward()
    assert_near(rate.grad.cpu(), wanted)


@pytest.mark.parametrize("is_ours", [False, True])
def test_a_compiled_function_follows_new_values_or_refuses(jax, device, is_ours):
    A = krylith.matrix(STEPS[0], device=device) if is_ours else STEPS[0].copy()

    def change(new):
        A.set_values(new.data) if is_ours else np.copyto(A.data, new.data)

    solve = jax.jit(lambda u: krylith.solve(A, u, rtol=1e-12))
    gradient = jax.jit(jax.grad(lambda u: krylith.solve(A, u, rtol=1e-12) @ WEIGHTS))
    for new in STEPS[::9]:
        change(new)
        assert_near(solve(START), np.linalg.solve(new.toarray(), START))
        assert_near(gradient(START), np.linalg.solve(new.toarray().T, WEIGHTS))

    # JAX traces this step once, and so cannot keep each step's values.
    for wrap in (lambda f: f, jax.jit):
        once = jax.jit(lambda u: krylith.solve(A, u))
        with pytest.raises((ValueError, jax.errors.JaxRuntimeError), match="new values"):
            steps = jax.grad(
                lambda u, once=once: through(lambda new, u: change(new) or once(u), u) @ WEIGHTS
            )
            wrap(steps)(START).block_until_ready()


@pytest.mark.parametrize("way", ["matrix", "scipy", "transpose"])
def test_a_traced_loop_keeps_the_values_that_it_sets(jax, device, way):
    step, dense = stepper(way, device)
    steps = STEPS[::6]

    def fresh(new, u):
        return jax.checkpoint(lambda u: step(new, u))(u)

    for gradient in (
        jax.jit(jax.grad(lambda u: through(step, u, steps) @ WEIGHTS)),
        jax.jit(jax.grad(lambda u: through(fresh, u, steps) @ WEIGHTS)),
        jax.grad(lambda u: through(fresh, u, steps) @ WEIGHTS),
        jax.grad(jax.checkpoint(lambda u: through(step, u, steps) @ WEIGHTS)),
    ):
        for _ in range(2):
            assert_near(gradient(START), expected(dense, steps))
            step(STEPS[1], START)


@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize("wrapper", ["jit", "checkpoint"])
def test_a_step_that_is_traced_once_follows_new_values(jax, device, wrapper, is_transposed):
    A = krylith.matrix(STEPS[0], device=device)
    once = getattr(jax, wrapper)(lambda u: krylith.solve(A.T if is_transposed else A, u, etol=1e-9))

    def loop(u):
        return through(lambda new, u: A.set_values(new.data) or once(u), u)

    dense = [(new.T if is_transposed else new).toarray() for new in STEPS]
    assert_near(loop(jax.numpy.array(START)), through(np.linalg.solve, START, dense))
    with pytest.raises((ValueError, jax.errors.JaxRuntimeError), match="new values"):
        jax.grad(lambda u: loop(u) @ WEIGHTS)(START).block_until_ready()


def test_new_values_do_not_overtake_a_compiled_solve(jax, device):
    A = krylith.matrix(STEPS[0], device=device)
    ballast = jax.numpy.ones((500, 500))
    solve = jax.jit(lambda u, M: krylith.solve(A, u + (M @ M @ M).sum() * 1e-300, rtol=1e-12))
    found = through(lambda new, u: A.set_values(new.data) or solve(u, ballast @ ballast), START)
    assert_near(found, through(lambda new, u: np.linalg.solve(new.toarray(), u), START))


@pytest.mark.parametrize("penalty", [1, 1e20])
def test_a_callable_that_has_changed_is_refused(torch, device, penalty):
    D = STEPS[0].toarray()
    D[0, 0] *= penalty
    A = krylith.operator(lambda x: D @ x, D.shape, adjoint=lambda x: D.T @ x, device=device)
    u = torch.tensor(START, requires_grad=True)
    loss = krylith.solve(A, u, rtol=1e-12) @ torch.tensor(WEIGHTS)
    assert_near(
        torch.autograd.grad(loss, u, retain_graph=True)[0].cpu(), np.linalg.solve(D.T, WEIGHTS)
    )
    D[1:] *= 2
    with pytest.raises(ValueError, match="has changed since the forward pass"):
        loss.backward()


def test_factors_that_change_after_a_compiled_product_are_refused(jax, device):
    A = krylith.matrix(STEPS[0], device=device)
    factors = krylith.lu(A)
    product = jax.jit(lambda u: factors @ u)
    assert_near(
        jax.vjp(product, START)[1](WEIGHTS)[0], expected(stepper("factors", device)[1], STEPS[:1])
    )
    A.set_values(STEPS[-1])
    x, pull = jax.vjp(product, START)
    x.block_until_ready()
    factors.refresh()
    with pytest.raises((ValueError, jax.errors.JaxRuntimeError), match="new values"):
        pull(WEIGHTS)[0].block_until_ready()


def test_parameters_inside_a_callable_do_not_lose_their_gradient(torch, device):
    scale, u = torch.tensor(2.0, requires_grad=True), torch.tensor(START, requires_grad=True)
    A = krylith.operator(lambda x: scale * x, K.shape, device=device, arrays="torch")
    with pytest.raises(TypeError, match="detach"):
        krylith.solve(A, u)


@pytest.mark.parametrize("setting", [("rtol", 0.3), ("max_iterations", 1)])
def test_a_solvers_settings_count_as_they_were_at_the_product(torch, device, setting):
    solver = krylith.Solver(krylith.matrix(STEPS[-1], device=device), "gmres", "none", rtol=1e-12)
    u = torch.tensor(START, requires_grad=True)
    loss = (solver @ u) @ torch.tensor(WEIGHTS)
    setattr(solver, *setting)
    loss.backward()
    assert_near(u.grad.cpu(), np.linalg.solve(STEPS[-1].toarray().T, WEIGHTS))


def test_saved_values_go_with_their_gradient(torch, jax, device):
    def matrices():
        krylith.forget_setups()
        gc.collect()
        return sum(type(own) is krylith.Matrix for own in gc.get_objects())

    step, _ = stepper("matrix", device)
    before = matrices()
    through(step, torch.tensor(START, requires_grad=True)).sum().backward()
    jax.grad(lambda u: through(step, u).sum())(START)
    assert matrices() == before


def test_options_count_as_they_were_at_the_call(jax):
    A, config = STEPS[-1], {"kind": "gmres", "pc": "none", "rtol": 0.1}
    for rtol in (0.1, 1e-12):
        config["rtol"] = rtol
        x, pull = jax.vjp(lambda b: krylith.solve(A, b, config=config), START)
    config["rtol"] = 0.1
    assert_near(x, np.linalg.solve(A.toarray(), START))
    assert_near(pull(WEIGHTS)[0], np.linalg.solve(A.toarray().T, WEIGHTS))


def test_an_absolute_tolerance_does_not_cut_a_small_derivative(jax, device):
    A = STEPS[-1]
    solver = krylith.Solver(krylith.matrix(A, device=device), "gmres", "none", atol=1e-9)
    for f in (lambda b: krylith.solve(A, b, atol=1e-9), lambda b: solver @ b):
        assert_near(
            jax.jvp(f, (START,), (1e-12 * WEIGHTS,))[1],
            np.linalg.solve(A.toarray(), 1e-12 * WEIGHTS),
            1e-6,
        )
        assert_near(
            jax.vjp(f, START)[1](1e-12 * WEIGHTS)[0],
            np.linalg.solve(A.toarray().T, 1e-12 * WEIGHTS),
            1e-6,
        )
    assert solver.atol == 1e-9


def test_the_backward_pass_takes_the_transpose_of_a_nearly_symmetric_matrix(jax, random):
    A = sp.diags_array([-1.0001, 2, -0.9999], offsets=[-1, 0, 1], shape=(600, 600), dtype="f")
    weights = random(600, dtype="f")
    found = jax.grad(lambda b: krylith.solve(A, b) @ weights)(weights)
    assert_near(found, np.linalg.solve(A.toarray().T.astype(float), weights), 2e-3)


def test_the_backward_pass_tries_the_next_method(jax, laplacian, random):
    A, weights = laplacian[np.random.default_rng(0).permutation(324)], random(324)
    found = jax.grad(lambda b: krylith.solve(A, b) @ weights)(np.zeros(324))
    assert_near(found, np.linalg.solve(A.toarray().T, weights), 1e-5)


@pytest.mark.parametrize("weights", [1 + WEIGHTS, np.ones(ORDER)])
@pytest.mark.parametrize("is_product", [False, True])
def test_the_gradient_with_a_null_space_is_the_pseudo_inverses(torch, weights, is_product):
    D, ones = sp.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(ORDER - 1, ORDER)), np.ones(ORDER)
    A, b = sp.csr_array(D.T @ D), torch.tensor(START - START.mean(), requires_grad=True)
    x = (
        krylith.Solver(A, null_space=ones) @ b
        if is_product
        else krylith.solve(A, b, null_space=ones)
    )
    (x @ torch.tensor(weights)).backward()
    np.testing.assert_allclose(
        b.grad.cpu(), np.linalg.pinv(A.toarray(), 1e-10) @ weights, atol=1e-6
    )


def test_torch_has_forward_mode_and_its_transforms(torch, random):
    A, b = torch.tensor(random(4, 4) + 4 * np.eye(4)), torch.tensor(random(4))
    func = torch.func
    for ours, theirs in (
        (lambda A, b: krylith.solve(A, b, rtol=1e-13), torch.linalg.solve),
        (lambda A, b: krylith.matrix(A) @ b, torch.matmul),
        (lambda A, b: krylith.batch.solve(A[None], b[None], config="lu")[0][0], torch.linalg.solve),
    ):
        for transform in (
            lambda f: func.jacfwd(f, (0, 1)),
            lambda f: func.jacrev(f, (0, 1)),
            lambda f: func.hessian(lambda A, b: f(A, b).pow(3).sum(), (0, 1)),
            lambda f: lambda A, b: func.vmap(f, (0, None))(torch.stack([A, A.T]), b),
        ):
            torch.testing.assert_close(transform(ours)(A, b), transform(theirs)(A, b))
    forward = torch.autograd.forward_ad
    with forward.dual_level():
        dual = forward.make_dual(b, b**2)
        x = krylith.solve(A.cpu().numpy(), dual, rtol=1e-13)
        torch.testing.assert_close(forward.unpack_dual(x).tangent, torch.linalg.solve(A, b**2))
        with pytest.raises(TypeError, match="detach"):
            krylith.cg(A, dual)


def test_writing_into_a_saved_tensor_is_noticed(torch):
    for write in (
        lambda x: krylith.blas.scal(2, x),
        lambda x: krylith.solve(STEPS[0], torch.ones_like(x), out=x),
    ):
        x, weights = torch.tensor(START), torch.tensor(WEIGHTS, requires_grad=True)
        loss = x @ weights
        write(x)
        with pytest.raises(RuntimeError, match="inplace"):
            loss.backward()
    with pytest.raises(ValueError, match="lazy"):
        krylith.blas.scal(2, torch.tensor(1j * START).conj().imag)


SHARDED = """
import jax, krylith, numpy as np
from jax.sharding import Mesh, PartitionSpec as P
random, mesh = np.random.default_rng(0), Mesh(np.array(jax.devices()), ("s",))
A, B = random.standard_normal((4, 6, 6)) + 6 * np.eye(6), random.standard_normal((6, 4))
for specs, matrices in (((P(), P(None, "s")), A[:1]), ((P("s"), P()), A)):
    def gradients(solve):
        step = lambda A, B: solve(A[0], B)
        mapped = jax.shard_map(step, mesh=mesh, in_specs=specs, out_specs=P(None, "s"))
        return jax.jit(jax.grad(lambda A, B: (mapped(A, B) ** 2).sum(), (0, 1)))(matrices, B)
    solves = lambda A, B: krylith.solve(A, B, rtol=1e-12), jax.numpy.linalg.solve
    constants = [lambda own, B, solve=solve: own @ solve(A[1], B) for solve in solves]
    for ours, theirs in (solves, constants):
        for found, wanted in zip(gradients(ours), gradients(theirs)):
            np.testing.assert_allclose(found, wanted, atol=1e-9)
"""


def test_gradients_under_shard_map():
    pytest.importorskip("jax")
    hosts = {"XLA_FLAGS": "--xla_force_host_platform_device_count=4", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", SHARDED], env=os.environ | hosts, check=True)
