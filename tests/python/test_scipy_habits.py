import inspect
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import krylith
import numpy as np
import pytest
import scipy
import scipy.sparse as sp
import scipy.sparse.linalg as sla

RANDOM = np.random.default_rng(5)
S = sp.csr_array(sp.random_array((30, 30), density=0.2, rng=RANDOM) + 4 * sp.eye_array(30))
B = RANDOM.normal(size=30)
Z = B + 1j * RANDOM.normal(size=30)


@pytest.mark.parametrize(
    "name",
    [
        "cg",
        "bicgstab",
        "gmres",
        "minres",
        "lsmr",
        "spsolve",
        "splu",
        "factorized",
        "lobpcg",
        "eigsh",
    ],
)
def test_the_signatures_are_scipys(name):
    ours, theirs = (inspect.signature(getattr(m, name)).parameters.values() for m in (krylith, sla))
    assert [(p.name, p.default, p.kind) for p in ours] == [
        (p.name, p.default, p.kind) for p in theirs
    ]


# A release of SciPy that lacks one of these tests, or skips it, is not held to it.
EXPECTED_FAILURES = {
    # Our atol=None counts as 0, where SciPy refuses it.
    "test_invalid_atol[bicgstab-None]",
    "test_invalid_atol[cg-None]",
    "test_invalid_atol[gmres-None]",
    # Our M acts on the right, so the callback gets the residual and not M times it.
    "TestGMRES.test_callback",
    # They allow three products, and our estimate of the error in x takes more.
    "test_precond_inverse[poisson1d-bicgstab]",
    "test_precond_inverse[poisson1d-cg]",
    "test_precond_inverse[poisson1d-gmres]",
    "test_precond_inverse[poisson1d-minres]",
    "test_precond_inverse[poisson2d-bicgstab]",
    "test_precond_inverse[poisson2d-cg]",
    "test_precond_inverse[poisson2d-gmres]",
    # We refuse a stack of systems too, but in other words.
    "test_nD[bicgstab]",
    "test_nD[cg]",
    "test_nD[gmres]",
    "test_nD[minres]",
}


def name_of(case):
    """Without the parameters that SciPy 1.18 adds, each of which has one value here."""
    owner = case.get("classname").rpartition(".")[2]
    name = re.sub(r"-(numpy|batch_[Ab]0)\b", "", case.get("name"))
    return f"{owner}.{name}" if owner.startswith("Test") else name


def outcomes_of(files, tmp_path):
    """Of SciPy's tests with our functions: the names that pass, and the others' messages."""
    package, results = Path(scipy.__file__).parent, tmp_path / "results.xml"
    command = [sys.executable, "-m", "pytest", "-q", "--tb=line", f"--junitxml={results}"]
    command += ["-p", "in_scipys_place", "-p", "no:cacheprovider"]
    command += [f"--rootdir={package}", f"--confcutdir={package}"]
    if np.lib.NumpyVersion(scipy.__version__) < "1.17.0":
        # Their conftest.py needs Hypothesis, and these tests need neither.
        command.append("--noconftest")
    command += [package / "sparse/linalg" / file for file in files]
    paths = [Path(__file__).parent, Path(krylith.__file__).absolute().parents[1], package.parent]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, paths))}
    done = subprocess.run(command, cwd=tmp_path, env=environment)
    assert done.returncode in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)

    passed, failed = set(), {}
    for case in ElementTree.parse(results).iter("testcase"):
        messages = {child.tag: child.get("message") for child in case}
        if messages.keys() & {"failure", "error"}:
            failed[name_of(case)] = messages.get("failure", "")
        elif "skipped" not in messages:
            passed.add(name_of(case))
    return passed, failed


def test_scipys_own_tests_pass_with_our_functions(tmp_path):
    files = [f"_isolve/tests/test_{name}.py" for name in ("iterative", "minres")]
    passed, failed = outcomes_of(files, tmp_path)
    assert failed.keys() - EXPECTED_FAILURES == set()
    assert passed & EXPECTED_FAILURES == set(), "these pass now, so take them off the list"
    # SciPy 1.15 to 1.18 have over 280. Far fewer mean that the plugin no longer finds them.
    assert len(passed) >= 250


REFUSALS = "eigsh does not take|has dtype (float128|complex256)"
EXPECTED_EIGEN_FAILURES = {
    # Their matrices are not symmetric, which we refuse.
    "test_eigsh_for_k_greater",
    "test_failure_to_run_iterations_nonsymmetric",
    "test_nonhermitian_warning",
    "test_reentering",
    # They expect warnings about SciPy's dense solver, its workspace and its postprocessing.
    "test_fiedler_small_8",
    "test_inplace_warning",
    "test_verbosity",
    # Our history has no rows for a postprocessing.
    "test_maxit",
    # It expects some pairs, but not all, after five of ARPACK's restarts.
    "test_symmetric_no_convergence",
}


def test_scipys_own_tests_pass_with_our_eigensolvers(tmp_path):
    files = [f"_eigen/{name}/tests/test_{name}.py" for name in ("lobpcg", "arpack")]
    passed, failed = outcomes_of(files, tmp_path)
    others = {name for name, message in failed.items() if not re.search(REFUSALS, message)}
    print(f"{len(passed)} pass, {len(failed) - len(others)} are refused, and {len(others)} fail")
    assert others - EXPECTED_EIGEN_FAILURES == set()
    assert len(passed) >= (320 if np.lib.NumpyVersion(scipy.__version__) >= "1.17.0" else 100)


def test_one_cycle_of_gmres_gives_scipys_iterate_with_heavy_rows():
    A, b = sp.diags_array(np.logspace(0, 8, 30)) @ S, B
    ours, theirs = (m.gmres(A, b, restart=3, maxiter=1)[0] for m in (krylith, sla))
    np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-8 * abs(theirs).max())


def test_what_scipy_lets_pass():
    class Quarter(sla.LinearOperator):
        def _matvec(self, x):
            return x.astype(float) / 4

    seen = []
    x, info = krylith.gmres(
        S.astype("float32"),
        B.astype("float32"),
        np.zeros(30),
        M=Quarter(None, S.shape),
        callback=seen.append,
        callback_type="pr_norm",
    )
    assert (info, x.dtype, seen[0].ndim) == (0, "float32", 0)
    assert np.linalg.norm(S @ x - B) < 2e-5 * np.linalg.norm(B)
    roomy = S.copy()
    roomy.data, roomy.indices = np.append(S.data, 9.0), np.append(S.indices, 0).astype("int32")
    assert np.allclose(krylith.matrix(roomy) @ B, S @ B)
    assert sla.bicg(S, B, M=krylith.ilu0(krylith.matrix(S)))[1] == 0


def test_real_operators_serve_a_complex_b(place):
    A = krylith.matrix(S, device=place.device)
    M, b, exact = krylith.ilu0(A), place.put(Z), sla.spsolve(S.astype(complex), Z)
    assert np.allclose(place.get(A @ b), S @ Z) and np.allclose(A @ list(Z), S @ Z)
    x, report = krylith.Solver(A, "gmres", M).solve(b, rtol=1e-3)
    residual = np.linalg.norm(S @ place.get(x) - Z) / np.linalg.norm(Z)
    assert report.converged and report.residual == pytest.approx(residual, rel=1e-6)
    assert np.allclose(place.get(krylith.solve(A, b, b)), exact)
    seen = []
    x, info = krylith.bicgstab(A, b, M=M, rtol=1e-10, callback=seen.append)
    assert (
        info == 0 and np.allclose(place.get(x), exact) and np.allclose(place.get(seen[-1]), exact)
    )


@pytest.mark.parametrize("A", [S, S * (1 + 1j), S.astype("float32")], ids=lambda A: str(A.dtype))
def test_direct_solves(A):
    theirs = sla.splu(sp.csc_array(A, dtype=complex))
    for b in (B, Z, B[:, None], np.stack([B, Z], axis=1)):
        x = krylith.spsolve(A, b)
        assert x.shape == sla.spsolve(A, b).shape and np.allclose(x, sla.spsolve(A, b), 0, 1e-6)
    x = krylith.spsolve(A, S[:, :3])
    assert sp.issparse(x) and np.allclose(A @ x.toarray(), S[:, :3].toarray())
    factors, b = krylith.splu(A), B.astype(A.dtype)
    for trans in "NTH":
        assert np.allclose(factors.solve(b, trans), theirs.solve(b, trans), 0, 1e-6)
    assert np.array_equal(krylith.factorized(A)(b), factors.solve(b))


def test_a_singular_matrix():
    singular = sp.csc_array(np.ones((3, 3)))
    with pytest.warns(sla.MatrixRankWarning):
        assert np.isnan(krylith.spsolve(singular, B[:3])).all()
    with pytest.raises(RuntimeError, match="singular"):
        krylith.splu(singular)


@pytest.mark.parametrize("damp", [0, 1.5])
@pytest.mark.parametrize("wrap", [lambda A: A, sla.aslinearoperator])
def test_least_squares(damp, wrap):
    options = {"damp": damp, "atol": 1e-12, "btol": 1e-12, "maxiter": 100, "x0": B[:20]}
    ours, theirs = (m.lsmr(wrap(S[:, :20]), B, **options) for m in (krylith, sla))
    assert np.allclose(ours[0], theirs[0]) and ours[1] == theirs[1] == 2
    assert np.allclose([ours[3], ours[4], ours[7]], [theirs[3], theirs[4], theirs[7]])


def test_a_device_remembers_its_peak_of_memory():
    device = krylith.Device()
    krylith.matrix(np.ones((500, 500)), device=device)
    assert 2e6 <= device.peak_bytes < 1e7


def test_trim_returns_freed_memory(cupy):
    krylith.matrix(np.ones((4096, 4096)), device="cuda")
    pool = cupy.cuda.runtime.memGetInfo()[0]
    krylith.trim()
    assert cupy.cuda.runtime.memGetInfo()[0] > pool
