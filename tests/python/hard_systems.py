"""Seeded systems on which a small residual says little of x, and their exact solutions."""

import math
from dataclasses import dataclass

import numpy as np

TYPES = [np.dtype(name) for name in ("float64", "complex128", "float32", "complex64")]


@dataclass
class System:
    A: np.ndarray
    b: np.ndarray
    words: str
    # Columns that span the null space of A and that of its adjoint, where there are any.
    null: np.ndarray | None = None
    left_null: np.ndarray | None = None

    @property
    def is_square(self):
        return self.A.shape[0] == self.A.shape[1]

    @property
    def is_hermitian(self):
        return self.is_square and np.array_equal(self.A, self.A.conj().T)


def _halves(a):
    spread = a * 134217729.0
    high = spread - (spread - a)
    return high, a - high


def _exact_residual(A, b, parts):
    """Each product is split into two doubles (Dekker 1971), and `fsum` rounds only their total."""
    terms = [b[:, None]]
    (a1, a2) = _halves(A)
    for x in parts:
        (x1, x2), product = _halves(x), A * x
        terms += [-product, -(((a1 * x1 - product) + a1 * x2 + a2 * x1) + a2 * x2)]
    return np.array([math.fsum(row[row != 0]) for row in np.hstack(terms)])


def _real(A):
    return np.block([[A.real, -A.imag], [A.imag, A.real]]) if A.dtype.kind == "c" else A


def _exact_solution(A, b):
    """By elimination in long double, refined with exact residuals. None if that does not settle."""
    is_complex, n = A.dtype.kind == "c", len(A)
    A, b = _real(A).astype(float), (np.r_[b.real, b.imag] if is_complex else b).astype(float)
    rows = 2.0 ** -np.frexp(abs(A).max(axis=1))[1]
    LU, order = (A * rows[:, None]).astype(np.longdouble), np.arange(len(A))
    for k in range(len(A)):
        pivot = k + np.argmax(abs(LU[k:, k]))
        if LU[pivot, k] == 0:
            return None
        LU[[k, pivot]], order[[k, pivot]] = LU[[pivot, k]], order[[pivot, k]]
        below = k + 1 + np.flatnonzero(LU[k + 1 :, k])
        LU[below, k] /= LU[k, k]
        LU[below, k + 1 :] -= np.outer(LU[below, k], LU[k, k + 1 :])
    parts = []
    for _ in range(8):
        d = (_exact_residual(A, b, parts) * rows)[order].astype(np.longdouble)
        for k in range(len(A)):
            d[k] -= LU[k, :k] @ d[:k]
        for k in reversed(range(len(A))):
            d[k] = (d[k] - LU[k, k + 1 :] @ d[k + 1 :]) / LU[k, k]
        high = d.astype(float)
        parts += [high, (d - high).astype(float)]
        x = np.sum(parts[::-1], axis=0)
        if np.all(abs(high) <= 1e-17 * abs(x) + 1e-28 * abs(x).max()):
            return x[:n] + 1j * x[n:] if is_complex else x
    return None


def solution(system):
    """The shortest x with the least residual."""
    A = system.A.astype(np.result_type(system.A, float))
    (rows, cols), b = A.shape, system.b
    null = np.zeros((cols, 0)) if system.null is None else system.null
    zeros = np.zeros
    k = null.shape[1]
    if system.is_square:
        left = null if system.left_null is None else system.left_null
        K = np.block([[A, left], [null.conj().T, zeros((k, k))]])
    elif rows < cols:
        K, b = (
            np.block([[np.eye(cols), A.conj().T], [A, zeros((rows, rows))]]),
            np.r_[zeros(cols), b],
        )
    else:
        weight = 2.0 ** (np.frexp(abs(A).max(axis=1).min())[1] - 30)
        K = np.block(
            [
                [A, weight * np.eye(rows), zeros((rows, k))],
                [zeros((cols, cols)), A.conj().T, null],
                [null.conj().T, zeros((k, rows + k))],
            ]
        )
    x = _exact_solution(K, np.r_[b, zeros(len(K) - len(b))].astype(K.dtype))
    return None if x is None else x[:cols]


def is_singular_by_rounding(system):
    """Whether changing the entries by a few epsilons could make a regular A singular."""
    if system.null is not None or not system.is_square:
        return False
    A = system.A.astype(np.result_type(system.A, float))
    for axis in (1, 0, 1, 0):
        A = A / abs(A).max(axis=axis, keepdims=True)
    try:
        radius = abs(np.linalg.eigvals(abs(np.linalg.inv(A)) @ abs(A))).max()
    except np.linalg.LinAlgError:
        return True
    return radius * np.finfo(system.A.dtype).eps > 0.25


def residual(system, x):
    A, b = _real(system.A).astype(float), system.b
    if system.A.dtype.kind == "c":
        b, x = np.r_[b.real, b.imag], np.r_[x.real, x.imag]
    b = b.astype(float)
    return np.linalg.norm(_exact_residual(A, b, [x.astype(float)])) / np.linalg.norm(b)


def error(system, x, exact):
    """The larger of the plain one and that with rows and then unknowns equilibrated. Only for a
    square system is the null space taken out, since a fit promises the shortest x."""
    sizes = abs(system.A).astype(float)
    rows = np.maximum(sizes.max(axis=1, keepdims=True), 1e-300)
    errors = []
    for weights in (np.ones(len(x)), (sizes / rows).max(axis=0)):
        gap, whole, noise = weights * (x - exact), weights * exact, 0
        if system.null is not None and system.is_square:
            basis = np.linalg.qr(weights[:, None] * system.null)[0]
            # Taking out a long null vector leaves its rounding.
            noise = 8 * np.finfo(x.dtype).eps * (np.linalg.norm(gap) + np.linalg.norm(whole))
            gap, whole = (v - basis @ (basis.conj().T @ v) for v in (gap, whole))
        errors.append(max(np.linalg.norm(gap) - noise, 0) / np.linalg.norm(whole))
    return max(errors)


def _edges(random, n):
    shape = random.choice(["chain", "grid", "graph"])
    nodes = np.arange(n)
    pairs = [np.c_[nodes[:-1], nodes[1:]]]
    if shape == "grid":
        width = max(2, math.isqrt(n))
        pairs = [pairs[0][(nodes[1:] % width) != 0], np.c_[nodes[:-width], nodes[width:]]]
    if shape == "graph":
        more = np.sort(random.integers(n, size=(n, 2)), axis=1)
        pairs.append(more[more[:, 0] != more[:, 1]])
    return *np.vstack(pairs).T, shape


def _weights(random, first, second, n, most):
    """Of the links, with a contrast of up to 10^most."""
    kind = random.choice(["even", "layers", "blobs", "seal", "scattered", "graded"])
    contrast, weights = 10 ** random.uniform(0, most), random.uniform(0.5, 2, len(first))
    cut, width = random.integers(1, n), max(1, n // random.integers(2, 7))
    if kind == "layers":
        weights /= np.where((first // width % 2 == 1) | (second // width % 2 == 1), contrast, 1)
    if kind == "blobs":
        weights *= np.where((first // width % 2 == 1) & (second // width % 2 == 1), contrast, 1)
    if kind == "seal":
        weights /= np.where((first < cut) & (second >= cut), contrast, 1)
    if kind == "scattered":
        weights *= contrast ** random.random(len(first))
    if kind == "graded":
        weights *= contrast ** np.sin(np.pi * first / n)
    return weights, f"{kind} {contrast:.0e}"


def _laplacian(first, second, weights, n):
    A = np.zeros((n, n), weights.dtype)
    np.add.at(A, (first, second), -weights)
    A = A + A.conj().T
    return A + np.diag(abs(A).sum(axis=1))


def _normal(random, dtype, *shape):
    values = random.standard_normal(shape)
    return values + 1j * random.standard_normal(shape) if dtype.kind == "c" else values


def _square(random, dtype, n, most):
    first, second, shape = _edges(random, n)
    weights, links = _weights(random, first, second, n, most)
    twist = random.choice(["plain", "plain", "wind", "wave", "saddle", "leak", "penalty", "dense"])
    if dtype.kind == "c" and random.random() < 0.5:
        weights = weights * np.exp(1j * (random.random(n) * 6)[[first, second]].T @ [1, -1])
    A = _laplacian(first, second, weights, n).astype(np.result_type(dtype, float))
    held = np.arange(max(1, n // 20))
    if twist == "leak":
        A += np.eye(n) * 10 ** -random.uniform(0, most)
    else:
        A[held, held] += 10 ** random.uniform(10, 30) if twist == "penalty" else 1
    if twist == "wind":
        np.add.at(A, (second, first), -abs(weights) * (wind := random.uniform(0, 3)))
        np.add.at(A, (second, second), abs(weights) * wind)
    if twist == "wave":
        A -= np.diag(A.diagonal() * random.uniform(0, 0.5) * (1 + 0.1j * (dtype.kind == "c")).real)
    if twist == "saddle":
        k = max(1, n // 5)
        B = np.eye(k, n) + (random.random((k, n)) < 2 / n) * _normal(random, dtype, k, n)
        A = np.block([[A, B.conj().T], [B, np.zeros((k, k))]])
    if twist == "dense":
        n = min(n, 40)
        U, V = (np.linalg.qr(_normal(random, dtype, n, n))[0] for _ in range(2))
        falls = np.linspace(0, 1, n) if random.random() < 0.5 else 1.0 * (np.arange(n) >= n - 2)
        A = (U * 10 ** (-(digits := random.uniform(0, most)) * falls)) @ V
        return A, f"dense 1e{digits:.0f}"
    return A, f"{shape} {links} {twist}"


def _singular(random, n):
    """Whole weights keep it exactly singular in any type."""
    first, second, shape = _edges(random, n)
    weights = random.integers(1, 4, len(first)) * 2.0 ** random.integers(0, 8, len(first))
    A, null = _laplacian(first, second, weights, n), np.ones((n, 1))
    kind = random.choice(["floating", "two parts", "redundant"])
    if kind == "two parts":
        A, null = np.kron(np.eye(2), A), np.kron(np.eye(2), null)
    if kind == "redundant":
        B = np.eye(2, n)[[0, 1, 0]] + np.eye(2, n, n - 2)[[0, 1, 0]]
        A = np.block([[A + np.eye(n), B.T], [B, np.zeros((3, 3))]])
        null = np.r_[np.zeros(n), 1, 0, -1][:, None]
    return A, null, f"{shape} {kind}"


def _units(random, count, digits):
    """Powers of two, which change no digit of A."""
    exponents = random.uniform(-1, 1, count) if random.random() < 0.5 else np.arange(count) % 2
    return 2.0 ** np.round(exponents * random.uniform(-1, 1) * digits * 3.32)


def hard_system(seed, largest=120):
    random = np.random.default_rng(seed)
    dtype = TYPES[random.choice(4, p=[0.4, 0.2, 0.25, 0.15])]
    single = np.finfo(dtype).bits == 32
    # Single precision holds no larger contrast, but its verdict must be honest there too.
    most = 5 if single and random.random() < 0.8 else 12
    n = int(4 * (largest / 4) ** random.random())
    family = random.choice(["regular", "singular", "tall", "wide"], p=[0.7, 0.12, 0.13, 0.05])
    null = None
    if family == "regular":
        A, words = _square(random, dtype, n, most)
    elif family == "singular":
        A, null, words = _singular(random, n)
    else:
        n = min(n, 40)
        rows = n + random.integers(1, 2 * n)
        A = np.eye(rows, n) + (random.random((rows, n)) < 0.3) * _normal(random, dtype, rows, n)
        A[n:, 0] += 1
        heavy = random.choice(rows, random.integers(0, n // 2), replace=False)
        A[heavy] *= (weight := 10 ** random.uniform(0, most))
        words = f"{family}, {len(heavy)} rows of {weight:.0e}"
        if family == "wide":
            A = A.T
        elif random.random() < 0.3:
            A, null = np.c_[A, 2 * A[:, 0]], np.r_[2, np.zeros(n - 1), -1][:, None]
            A = np.r_[A, A[-1:]]
            words += ", deficient"

    units = random.choice(["none", "none", "rows", "columns", "both", "alike"])
    left, right = (_units(random, count, 3 if single else 8) for count in A.shape)
    left = left if units in ("rows", "both", "alike") else np.ones(len(left))
    right = right if units in ("columns", "both") else np.ones(len(right))
    right = left if units == "alike" and len(left) == len(right) else right
    A = (left[:, None] * A * right).astype(dtype)
    load = random.choice(["rough", "in units", "smooth", "random", "point"])
    if family == "singular":
        load = "whole"
        b = A @ (random.integers(1, 9, len(A)) * np.r_[9, np.ones(len(A) - 1)] / right)
    elif load in ("random", "point"):
        b = (
            left
            * _normal(random, dtype, len(A))
            * (np.arange(len(A)) == 0 if load == "point" else 1)
        )
    else:
        x = _normal(random, dtype, A.shape[1]) if load != "smooth" else np.ones(A.shape[1])
        b = A @ (x / right if load == "in units" else x)
    return System(
        A,
        b.astype(dtype),
        f"{dtype} {A.shape} {words}, units: {units}, b: {load}",
        None if null is None else null / right[:, None],
        None if family != "singular" else null / left[:, None],
    )
