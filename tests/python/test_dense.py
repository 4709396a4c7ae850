import json
from functools import partial
from types import SimpleNamespace

import krylith
import numpy as np
import pytest
import scipy.linalg
from krylith import blas, tiled

OPS = {"n": lambda a: a, "T": lambda a: a.T, "c": lambda a: a.conj().T}


def test_dot(place, random, close):
    a, b = random(4, 4, dtype=complex), random(4, 4, dtype=complex)
    for ta, op_a in OPS.items():
        for tb, op_b in OPS.items():
            close(place.get(krylith.dot(place.put(a), place.put(b), ta, tb)), op_a(a) @ op_b(b))
            close(krylith.dot(place.put(a[0]), place.put(b[0]), ta, tb), op_a(a[0]) @ op_b(b[0]))
    close(place.get(krylith.dot(place.put(a[:2]), place.put(b[:3]), transb="t")), a[:2] @ b[:3].T)
    with pytest.raises(ValueError, match=r"\(2, 4\) and op\(y\) \(3, 4\)"):
        krylith.dot(place.put(a[:2]), place.put(b[:3]))
    with pytest.raises(ValueError, match="'X'"):
        krylith.dot(place.put(a), place.put(b), "X")


def test_level_1(mutable, dtype, random, close):
    x, y = random(12, dtype=dtype), random(12, dtype=dtype)
    u, v = mutable.put(x), mutable.put(y)
    picks = {"n": 3, "offx": 1, "incx": 2, "offy": 2, "incy": 3}
    p, q = x[1:7:2], y[2:11:3]
    close(blas.dot(u, v, **picks), p @ q)
    close(blas.dotc(u, v, **picks), np.vdot(p, q))
    sizes = np.abs(x[1::2].real) + np.abs(x[1::2].imag)
    assert blas.nrm2(u, offx=1, incx=2) == pytest.approx(np.linalg.norm(x[1::2]), 1e-6)
    assert blas.asum(u, offx=1, incx=2) == pytest.approx(sizes.sum(), 1e-6)
    assert blas.iamax(u, offx=1, incx=2) == sizes.argmax()
    blas.axpy(2, u, v, **picks)
    blas.swap(u, v, **picks)
    blas.scal(3, u, 2, offx=10)
    done = blas.copy(u, v, 1)
    done.wait()
    assert done.ready()
    p[:], q[:] = q + 2 * p, p.copy()
    x[10:] *= 3
    y[0] = x[0]
    close(mutable.get(u), x)
    close(mutable.get(v), y)
    with pytest.raises(ValueError, match="n is 7; x has 6"):
        blas.scal(2, u, 7, incx=2)


def checker(routines, place, close):
    def check(name, arguments, expected, **options):
        given = [place.put(a) for a in arguments]
        getattr(routines, name)(*given, **options)
        close(place.get(given[-1]), expected)

    return check


def test_level_2(mutable, random, close):
    a, x, y = random(4, 4, dtype=complex) + 3 * np.eye(4), *random(2, 4, dtype=complex)
    check, upper = checker(blas, mutable, close), np.triu(a, 1)
    check("gemv", (a, x, y), 2 * a.conj().T @ x + 1j * y, alpha=2, beta=1j, trans="C")
    check("ger", (x, y, a), a + 2 * np.outer(x, y), alpha=2)
    check("gerc", (x, y, a), a + np.outer(x, y.conj()))
    check("symv", (a, x, y), (np.triu(a) + upper.T) @ x, uplo="U")
    check("hemv", (a, x, y), (upper + upper.conj().T + np.diag(a.diagonal().real)) @ x, uplo="U")
    check("trsv", (a, x), np.linalg.solve(upper.T + np.eye(4), x), uplo="U", trans="T", diag="U")


def check_shared_routines(routines, place, dtype, random, close):
    a, b, c = random(3, 7, 7, dtype=dtype)
    check, eye = checker(routines, place, close), np.eye(7, dtype=dtype)
    symmetric, definite, lower = a + a.T, a @ a.conj().T + 7 * eye, np.tril(a) + 3 * eye
    check("gemm", (a, b, c), 2 * a.T @ b.conj().T + 3 * c, alpha=2, beta=3, transa="T", transb="C")
    check("symm", (np.triu(symmetric), b, c), b @ symmetric, side="R", uplo="U")
    check("hemm", (np.tril(definite), b, c), definite @ b + c, beta=1)
    check("syrk", (a, c), np.tril(a.T @ a) + np.triu(c, 1), trans="T")
    check("herk", (a, c), np.triu(a @ a.conj().T) + np.tril(c, -1), uplo="U")
    check("syr2k", (a, b, c), np.tril(a @ b.T + b @ a.T) + np.triu(c, 1))
    check("her2k", (a, b, c), np.tril(a @ b.conj().T + b @ a.conj().T) + np.triu(c, 1))
    check("trmm", (lower, b), 2 * b @ lower.T, alpha=2, side="R", trans="T")
    check("trsm", (lower.T, b), np.linalg.solve(lower.T, b), uplo="U")
    check("gesv", (lower.T, b), np.linalg.solve(lower.T, b))
    check("posv", (definite, b), np.linalg.solve(definite, b))
    factor = np.linalg.cholesky(definite)
    check("potrf", (np.tril(definite),), factor)
    check("potrs", (factor, b), np.linalg.solve(definite, b))
    shuffled, solution = place.put(definite[::-1]), place.put(b)
    pivots = routines.getrf(shuffled)
    factors, expected = scipy.linalg.lu_factor(definite[::-1])
    assert (pivots == expected).all()
    close(place.get(shuffled), factors)
    routines.getrs(shuffled, pivots, solution, trans="T")
    close(place.get(solution), np.linalg.solve(definite[::-1].T, b))
    with pytest.raises(krylith.PivotError, match="pivot 0"):
        routines.potrf(place.put(-eye))


def test_level_3_and_factors(mutable, dtype, random, close):
    check_shared_routines(blas, mutable, dtype, random, close)


def test_tiled(device, dtype, random, close, tmp_path):
    where = {
        "devices": [device, "host"],
        "tile": 3,
        "cap": 1 << 28,
        "timeline": tmp_path / "t.json",
    }
    names = [name for name in dir(tiled) if name.islower() and callable(getattr(tiled, name))]
    routines = SimpleNamespace(**{name: partial(getattr(tiled, name), **where) for name in names})
    host = SimpleNamespace(put=partial(np.array, order="F"), get=np.asarray)
    check_shared_routines(routines, host, dtype, random, close)
    a, b = random(2, 7, 7, dtype=dtype)
    check, symmetric = checker(routines, host, close), a + a.T
    check("syrkx", (a, 2 * a, b), np.tril(2 * a @ a.T) + np.triu(b, 1))
    check("herkx", (a, 2 * a, b), np.tril(2 * a @ a.conj().T) + np.triu(b, 1))
    check("spmm", (symmetric[np.triu_indices(7)], b, a), symmetric @ b)
    assert json.loads((tmp_path / "t.json").read_text())
    with pytest.raises(ValueError, match=r"the cap on .* is 8 bytes"):
        tiled.gemm(a, a, b, devices=device, cap=8)


def test_outputs_are_checked_and_written_in_place(random, close):
    a, c = random(3, 3), np.zeros((3, 3))
    blas.gemm(a, a, c[::-1])
    close(c[::-1], a @ a)
    with pytest.raises(TypeError, match="a has dtype float64; expected float32"):
        blas.gemm(a, a, c.astype(np.float32))
    with pytest.raises(ValueError, match=r"alpha is .*; expected a real number"):
        blas.gemm(a, a, c, alpha=1j)
    with pytest.raises(ValueError, match="read-only"):
        blas.gemm(a, a, np.broadcast_to(c, (3, 3)))
    with pytest.raises(TypeError, match="list"):
        blas.gemm(a, a, c.tolist())
    with pytest.raises(ValueError, match="overlap"):
        blas.gemm(c, a, c)
    with pytest.raises(ValueError, match="side is 'X'"):
        blas.symm(a, a, c, side="X")
    close(c[::-1], a @ a)


@pytest.mark.parametrize("copies", [False, True])
def test_an_output_of_another_library_is_written_or_refused(copies):
    class Foreign:
        def __init__(self, values):
            self.values, self.dtype, self.ndim = values, values.dtype, values.ndim

        def __array__(self, dtype=None, copy=None):
            return self.values.copy() if copies else self.values

        def __len__(self):
            return len(self.values)

        def __getitem__(self, where):
            return self.__array__()[where]

    eye = np.eye(2)
    for expected, call in (
        (np.ones(2), lambda y: krylith.blas.axpy(1, Foreign(np.ones(2)), y)),
        (eye, lambda c: krylith.blas.gemm(eye, eye, c)),
        (eye, lambda c: krylith.tiled.gemm(eye, eye, c, devices="host")),
    ):
        output = Foreign(0 * expected)
        if copies:
            with pytest.raises(TypeError, match="the result would be lost"):
                call(output)
        else:
            call(output)
            assert np.array_equal(output.values, expected)
