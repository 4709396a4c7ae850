import os
import subprocess
import sys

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
    inherited = {name: own for name, own in os.environ.items() if name != "OMP_NUM_THREADS"}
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


def test_the_bits_do_not_depend_on_the_count():
    code = """
order = np.random.default_rng(0).permutation(36**3)
blocks = sp.kron((drifting + drifting.T)[:9000, :9000], [[2, 1], [1, 2]])
print(digest(drifting), digest(sp.coo_array(drifting[order][:, order]), "gmres(pc=amg)"))
print(digest(sp.csc_array(drifting + drifting.T), "cg(pc=fsai)"), digest(blocks, "cg(pc=amg)"))
"""
    assert said(START + code) == said(START + code, OMP_NUM_THREADS="1")


def test_the_child_of_a_fork_solves_too():
    code = """
first = digest(drifting)
if os.fork() == 0:
    raise SystemExit(0 if digest(drifting) == first else 1)
print(os.wait()[1], digest(drifting) == first)
"""
    assert said(START + code) == "0 True\n"


@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="ASan starts the threads")
def test_a_process_that_may_start_no_threads_solves_on_one(tmp_path):
    source, library = tmp_path / "refusal.c", tmp_path / "refusal.so"
    source.write_text("#include <errno.h>\nint pthread_create(void) { return EAGAIN; }\n")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    code = START + "digest(drifting); print(krylith.Device('host'))"
    assert "one thread" in said(code, LD_PRELOAD=str(library), OPENBLAS_NUM_THREADS="1")
