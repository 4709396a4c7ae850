import ctypes.util
import os
import subprocess
import sys
from pathlib import Path

import krylith
import pytest

CORES = len(os.sched_getaffinity(0))
pytestmark = pytest.mark.skipif(
    CORES < 2 or "without oneTBB" in repr(krylith.Device("host")), reason="there is one thread"
)

START = """
import hashlib, os, numpy as np, scipy.sparse as sp, krylith
line = sp.diags_array([-1.2, 2.0, -0.8], offsets=[-1, 0, 1], shape=(36, 36))
drifting = sp.csr_array(sp.kronsum(sp.kronsum(line, line), line))
def digest(S, config="auto"):
    x = krylith.solve(krylith.matrix(S, device="host"), np.ones(S.shape[0]), config=config)
    assert np.linalg.norm(S @ x - 1) < 1e-7 * np.sqrt(x.size)
    return hashlib.sha1(x).hexdigest()
"""


def said(code, **variables):
    inherited = {name: own for name, own in os.environ.items() if not name.endswith("_THREADS")}
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=inherited | variables,
        timeout=200,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_count_follows_the_variable_the_affinity_and_the_ranks():
    name = "import krylith; print(krylith.Device('host'))"
    assert f"{CORES} threads" in said(name)
    assert "one thread" in said(name, OMP_NUM_THREADS="1,4")
    assert "one thread" in said(name, OMPI_COMM_WORLD_LOCAL_SIZE=str(os.cpu_count()))
    bind = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
    assert "one thread" in said(bind + name, OMP_NUM_THREADS="2")
    stays_bound = said(bind + name + "; print(len(os.sched_getaffinity(0)))", MPI_LOCALNRANKS="2")
    assert stays_bound.endswith("(one thread)>\n1\n")


def test_the_bits_do_not_depend_on_the_count():
    code = """
order = np.random.default_rng(0).permutation(36**3)
blocks = sp.kron((drifting + drifting.T)[:9000, :9000], [[2, 1], [1, 2]])
print(digest(drifting), digest(sp.coo_array(drifting[order][:, order]), "gmres(pc=amg)"))
print(digest(sp.csc_array(drifting + drifting.T), "cg(pc=fsai)"), digest(blocks, "cg(pc=amg)"))
"""
    assert said(START + code) == said(START + code, OMP_NUM_THREADS="1")


def test_nor_do_the_bits_of_eigenpairs_and_batches():
    code = """
def bits(x):
    return hashlib.sha1(np.ascontiguousarray(x)).hexdigest()
rng = np.random.default_rng(0)
for rows, count in ((4500, 2), (400, 40)):
    S = (drifting + drifting.T)[:rows, :rows] + sp.diags_array(np.arange(rows) * 1.0)
    print(bits(krylith.eigenpairs(krylith.matrix(S, device="host"), count, config="jacobi")[1]))
for shape in ((100, 20, 20), (1, 270, 270)):
    systems = rng.standard_normal(shape) + 1j * rng.standard_normal(shape)
    print(bits(krylith.batch.solve(systems, systems[:, 0], config="lu", device="host")[0]))
"""
    assert said(START + code) == said(START + code, OMP_NUM_THREADS="1")


BLAS_COUNTS = """
import ctypes, threading
blas = ctypes.CDLL(krylith._core.__file__)
if not hasattr(blas, "openblas_get_parallel") or blas.openblas_get_parallel() != 1:
    raise SystemExit
count, dense = blas.openblas_get_num_threads, np.eye(500) + 1
def is_lowered_in(call):
    def work():
        for _ in range(20):
            if 1 not in seen:
                call()
    before, seen, worker = count(), set(), threading.Thread(target=work)
    worker.start()
    while worker.is_alive():
        seen.add(count())
    assert count() == before > 1
    return 1 in seen
def multiplies():
    krylith.blas.gemm(dense, dense, np.zeros_like(dense))
"""


def test_ranks_share_the_threads_of_the_blas_during_our_calls():
    code = """
print(is_lowered_in(multiplies))
print(is_lowered_in(lambda: krylith.lu(krylith.matrix(dense, device="host"))))
print(is_lowered_in(lambda: digest(drifting[:1000, :1000][::-1], "direct")))
"""
    ranks = {"MPI_LOCALNRANKS": str(os.cpu_count())}
    shared = said(START + BLAS_COUNTS + code, **ranks)
    if not shared:
        pytest.skip("the BLAS is not OpenBLAS with threads of its own")
    assert shared == "True\n" * 3
    code = START + BLAS_COUNTS + "print(is_lowered_in(multiplies))"
    assert said(code, **ranks, OPENBLAS_NUM_THREADS="2") == "False\n"


def test_the_child_of_a_fork_solves_too():
    code = """
first = digest(drifting)
if os.fork() == 0:
    raise SystemExit(0 if digest(drifting) == first else 1)
print(os.wait()[1], digest(drifting) == first)
"""
    assert said(START + code) == "0 True\n"


BESIDE_A_THREAD = """
import contextlib, signal, threading
def own(S):
    return krylith.matrix(S, device=krylith.Device("host"))
def repeat():
    while goes_on:
        job()
def child_ends():
    if os.fork() == 0:
        signal.alarm(60)
        job()
        os._exit(0)
    return os.wait()[1] == 0
%s
job()
goes_on, worker = True, threading.Thread(target=repeat)
worker.start()
try:
    print(check())
finally:
    goes_on = False
"""


def test_a_child_parses_configs_whenever_it_was_forked():
    code = """
small = sp.eye_array(8, format="csr")
def job():
    krylith.solve(own(small), np.ones(8), config="cg(pc=jacobi)")
def check():
    return all(child_ends() for _ in range(150))
"""
    assert said(START + BESIDE_A_THREAD % code) == "True\n"


@pytest.mark.skipif(not ctypes.util.find_library("metis"), reason="METIS is absent")
@pytest.mark.skipif("SigBlk" not in Path("/proc/self/status").read_text(), reason="no masks shown")
def test_a_child_orders_though_it_was_forked_during_an_ordering():
    code = """
def job():
    with contextlib.suppress(MemoryError):
        krylith.sparse_lu(own(drifting), max_bytes=1)
def check():
    # A thread holds SIGTERM back while it is in METIS.
    status = f"/proc/self/task/{worker.native_id}/status"
    while "SigBlk:\\t0000000000004000" not in open(status).read():
        pass
    return child_ends()
"""
    assert said(START + BESIDE_A_THREAD % code, OMP_NUM_THREADS="2") == "True\n"


@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="ASan starts the threads")
def test_a_process_that_may_start_no_threads_solves_on_one(tmp_path):
    source, library = tmp_path / "refusal.c", tmp_path / "refusal.so"
    source.write_text("#include <errno.h>\nint pthread_create(void) { return EAGAIN; }\n")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    code = START + "digest(drifting); print(krylith.Device('host'))"
    assert "one thread" in said(code, LD_PRELOAD=str(library), OPENBLAS_NUM_THREADS="1")
