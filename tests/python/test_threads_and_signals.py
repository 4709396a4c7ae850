import gc
import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import krylith
import numpy as np
import pytest
import scipy.sparse as sp


def chain(order, device):
    line = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(order, order))
    return krylith.matrix(line, device=device)


def in_a_process(code, device="host"):
    start = (
        "import os, signal, threading, time, numpy as np, scipy.sparse as sp, krylith\n"
        "line = lambda n: sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(n, n))\n"
        f"A, b = krylith.matrix(line(100), device='{device}'), np.ones(100)\n"
    )
    done = subprocess.run([sys.executable, "-c", start + code], timeout=120, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


class Raised(Exception):
    pass


@pytest.fixture
def send_soon():
    """Sets a handler, and has the signal sent in a moment."""
    before, timers = {}, []

    def send(number, handler):
        before[number] = signal.signal(number, handler)
        timers.append(threading.Timer(0.4, os.kill, (os.getpid(), number)))
        timers[-1].start()

    yield send
    for timer in timers:
        timer.cancel()
    for number, handler in before.items():
        signal.signal(number, handler)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("call", ["solve", "nested", "product"])
def test_a_handler_that_raises_ends_any_solve(device, send_soon, random, number, call):
    # Minutes of work at least, unless the signal is heeded.
    A, b = chain(200_000, device), random(200_000)
    plain = krylith.Solver(A, "cg", "none", rtol=0, max_iterations=10**8)
    nested = krylith.Solver(A, "fgmres", plain)
    work = {"solve": plain.solve, "nested": nested.solve, "product": plain.matvec}[call]
    work(0 * b)

    def handler(*_):
        raise Raised

    send_soon(number, handler)
    start = time.monotonic()
    with pytest.raises(Raised):
        work(b)
    assert time.monotonic() - start < 5
    assert plain.solve(0 * b)[1].converged


def test_a_handler_that_returns_may_use_the_library_and_ends_nothing(device, send_soon, random):
    A, b, seen = chain(20_000, device), random(20_000), []
    send_soon(signal.SIGUSR1, lambda *_: seen.append(krylith.solve(chain(3, device), np.ones(3))))
    solver = krylith.Solver(A, "gmres", "none", max_iterations=300)
    while not seen:
        assert solver.solve(b)[1].status == "iteration_limit"
    np.testing.assert_allclose(seen[0], [1.5, 2, 1.5])


def test_callbacks_may_wait_for_other_threads_on_the_device(device, laplacian, random):
    A, loads = krylith.matrix(laplacian, device=device), random(6, 324)
    with ThreadPoolExecutor(2) as helpers, ThreadPoolExecutor(3) as callers:

        def twice(x):
            return sum(helpers.map(lambda B: B @ x, [A, A], timeout=60))

        def monitor(iterations, residual):
            helpers.submit(A.matvec, loads[0]).result(60)

        solver = krylith.Solver(
            krylith.operator(twice, A.shape, device=device), "cg", monitor=monitor
        )
        for b, (x, _) in zip(loads, callers.map(solver.solve, loads), strict=True):
            assert np.linalg.norm(b - 2 * laplacian @ x) <= 1e-8 * np.linalg.norm(b)


def test_threads_share_a_callable_and_the_solver_inside_it(device):
    in_a_process(
        """
for _ in range(10):
    inner = krylith.Solver(A, max_iterations=200, rtol=1e-13)
    S = krylith.operator(lambda x: A @ x + 1e-9 * (inner @ x), A.shape, device=A.device)
    solvers = [krylith.Solver(S, "fcg", M, max_iterations=10) for M in (None, inner)]
    threads = [threading.Thread(target=solver.solve, args=(b,)) for solver in solvers]
    for thread in threads: thread.start()
    for thread in threads: thread.join()""",
        device,
    )


def test_a_solver_refuses_its_own_monitor(device, laplacian):
    def monitor(iterations, residual):
        with pytest.raises(ValueError, match="in the middle of a solve"):
            solver.solve(np.arange(324.0))

    solver = krylith.Solver(krylith.matrix(laplacian, device=device), monitor=monitor)
    x = solver.solve(np.ones(324))[0]
    assert np.linalg.norm(1 - laplacian @ x) <= 1e-8 * 18


@pytest.mark.parametrize("A", ["A", "krylith.operator(lambda x: 2 * x, (100, 100))"])
def test_exit_beside_a_daemon_thread(device, A):
    in_a_process(
        f"def work():\n    while True: krylith.solve({A}, b)\n"
        "threading.Thread(target=work, daemon=True).start(); time.sleep(0.7)",
        device,
    )


def test_fork_beside_a_solving_thread():
    in_a_process(
        """
big = krylith.Solver(krylith.matrix(line(100_000), device="host"), "cg", "none")
threading.Thread(target=big.solve, args=(np.ones(100_000),), daemon=True).start()
time.sleep(0.25)
if os.fork() == 0:
    signal.alarm(20)
    os._exit(int(np.linalg.norm(b - line(100) @ krylith.solve(A, b)) > 1e-7))
raise SystemExit(os.wait()[1] != 0)"""
    )


def test_an_owner_of_its_callbacks_is_collected_and_a_solver_keeps_them(device, laplacian):
    class Model:
        def __init__(self):
            A = krylith.operator(self.apply, laplacian.shape, adjoint=self.apply, device=device)
            self.solver = krylith.Solver(A.T, "cg", monitor=self.watch)

        def apply(self, x):
            return laplacian @ x

        def watch(self, iterations, residual):
            return iterations < 3

    model = Model()
    solver, owner = model.solver, weakref.ref(model)
    del model
    gc.collect()
    assert solver.solve(np.ones(324))[1].iterations == 3
    del solver
    gc.collect()
    assert owner() is None
