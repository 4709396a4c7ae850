import json
import subprocess
from pathlib import Path

import krylith
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

PROGRAM = Path(krylith.__file__).parents[2] / "krylith"


def residual(A, x, b):
    return np.linalg.norm(b - A @ x) / np.linalg.norm(b)


@pytest.mark.skipif(not PROGRAM.is_file(), reason="the program is not beside the package")
@pytest.mark.parametrize(
    "config",
    ["auto", "cg(pc=amg(smoothing_steps=3), rtol=1e-10)", "fgmres(single(cg(ic0, rtol=0.1)))"],
)
def test_a_text_gives_the_bits_of_the_program(device, config, laplacian, random, tmp_path):
    b = random(324, 1)
    scipy.io.mmwrite(tmp_path / "a.mtx", laplacian, precision=17)
    scipy.io.mmwrite(tmp_path / "b.mtx", b, precision=17)
    command = [PROGRAM, "solve", "a.mtx", "--rhs", "b.mtx", "--out", "x.mtx", "--json"]
    flags = ["--config", config, "--device", device]
    theirs = json.loads(subprocess.check_output(command + flags, cwd=tmp_path))
    A = krylith.matrix(laplacian, device=device)
    x, report = krylith.solve(A, b, config=config, return_report=True)
    assert (report.config, report.iterations) == (theirs["config"], theirs["iterations"])
    assert np.array_equal(x, scipy.io.mmread(tmp_path / "x.mtx"))


def test_texts_dicts_and_arguments_give_the_same_tree(device, laplacian):
    A = krylith.matrix(laplacian, device=device)
    text = "gmres(pc=amg(strength=0.1, single_precision=true), rtol=1e-10, restart=7)"
    pc = {"kind": "amg", "strength": np.float64(0.1), "single_precision": True}
    for solver in (
        krylith.Solver(A, config=text),
        krylith.Solver(
            A, config={"kind": "gmres", "pc": pc, "rtol": 1e-10, "restart": np.int32(7)}
        ),
        krylith.Solver(A, config={"kind": "gmres", "pc": pc, "rtol": 1}, rtol=1e-10, restart=7),
        krylith.Solver(A, "gmres", "amg(strength=0.1, single_precision=1)", rtol=1e-10, restart=7),
    ):
        assert solver.config == text
    assert krylith.Solver(A, "cg").config == "cg(pc=jacobi)"
    assert krylith.Solver(A, config="cg").preconditioner is None
    assert krylith.Solver(A, preconditioner=solver).config == "fcg(pc=given)"
    assert "inner: amg, 324 x 324" in solver.describe()
    assert "`smoothing_steps`" in krylith.describe_kinds()


def test_bad_configs_are_refused(laplacian):
    endless = {"kind": "fcg"}
    endless["pc"] = endless
    for error, cause, arguments in [
        (ValueError, "character 7.*nearest is 'amg'", {"config": "cg(pc=agm)"}),
        (ValueError, "nearest is 'rtol'", {"config": {"kind": "cg", "tol": 1}}),
        (ValueError, "16 levels", {"config": endless}),
        (ValueError, "the byte 195", {"config": "cg(é)"}),
        (ValueError, "names the whole solver", {"config": "cg", "method": "cg"}),
        (ValueError, "another one was given", {"config": "cg(amg)", "preconditioner": laplacian}),
        (TypeError, "rtol is of type list", {"config": {"rtol": [1]}}),
        (TypeError, "config is of type int", {"config": 3}),
    ]:
        with pytest.raises(error, match=cause):
            krylith.solve(laplacian, np.ones(324), **arguments)


def test_attempts_and_unused_inputs_are_reported(device, laplacian, random):
    indefinite = sp.diags_array([-1, 0.5, -1], offsets=[-1, 0, 1], shape=(40, 40))
    A, b = krylith.matrix(indefinite, device=device), random(40)
    x, report = krylith.solve(A, b, return_report=True)
    assert [attempt.config for attempt in report.attempts][:1] == ["cg(pc=jacobi)"]
    assert np.array_equal(x, krylith.solve(A, b, config=report.config))
    with pytest.warns(UserWarning, match="near_null_space was not used"):
        krylith.solve(A, b, config="minres", near_null_space=np.ones(40, int))
    A, b = krylith.matrix(laplacian, device=device), random(324)
    mine = {"mine": krylith.lu(A)}
    assert (
        krylith.Solver(A, config="cg(given(input=mine))", inputs=mine).solve(b)[1].iterations == 1
    )


def test_tolerances_change_and_out_is_written(place, laplacian, random):
    solver = krylith.Solver(krylith.matrix(laplacian, device=place.device), "cg")
    b = random(324)
    usual = solver.solve(b)[1].iterations
    loose = solver.solve(b, rtol=1e-2)[1].iterations
    assert loose < usual == solver.solve(b)[1].iterations
    assert solver.rtol is None
    solver.rtol = 1e-2
    assert (solver.rtol, solver.solve(b)[1].iterations) == (1e-2, loose)
    assert 1e-3 < residual(laplacian, solver @ b, b) <= 1e-2
    with pytest.raises(ValueError, match="rtol is -1"):
        solver.rtol = -1

    out, load = place.put(np.ones(324)), place.put(b)
    if place.arrays == "jax":
        with pytest.raises(TypeError, match="can be written"):
            solver.solve(load, out=out)
        return
    assert solver.solve(load, out=out)[0] is out
    assert solver.solve(load, out, out=out)[1].iterations == 0
    assert residual(laplacian, place.get(out), b) <= 1e-2
    for bad, cause in ((load, "b and out"), (out[:5], "out has shape")):
        with pytest.raises(ValueError, match=cause):
            solver.solve(load, out=bad)
    assert np.array_equal(place.get(load), b)


def test_operators_compose_and_solvers_have_adjoints(device, dtype, laplacian, random):
    S = sp.csr_array(laplacian + 0.3 * sp.eye_array(324, k=1), dtype=dtype)
    if S.dtype.kind == "c":
        S = (S + 0.2j * sp.eye_array(324, k=-2)).astype(dtype)
    A, b = krylith.matrix(S, device=device), random(324, dtype=dtype)
    ours = np.float32(2) * A + A @ A.H - A.T / 4 - (-A).T.H
    theirs = 2 * S + S @ S.conj().T - S.T / 4 + S.conj()
    np.testing.assert_allclose(ours @ b, theirs @ b, atol=2e-4)
    assert residual(theirs, krylith.solve(ours, b, rtol=1e-4), b) <= 1.1e-4
    solver = krylith.Solver(A, "gmres", "ilu0", rtol=1e-4)
    assert residual(S.conj().T, solver.H @ b, b) <= 1.1e-4
    assert residual(S.T, solver.T @ b, b) <= 1.1e-4
    with pytest.raises(ValueError, match="B is 2 x 2"):
        A + krylith.matrix(np.eye(2), device=device, dtype=dtype)
    with pytest.raises(TypeError):
        A * A


def test_a_sum_keeps_its_callables(device):
    twice = [krylith.operator(lambda x: 2 * x, (2, 2), device=device) for _ in range(2)]
    total = twice.pop() + twice.pop()
    assert total @ np.ones(2) == pytest.approx([4, 4])


def test_the_readmes_python_runs():
    readme = (Path(__file__).resolve().parents[2] / "README.md").read_text()
    names = {}
    exec(readme.split("```python\n")[1].split("```")[0], names)
    assert np.allclose(names["A"] @ names["x"], names["b"], atol=1e-6)
