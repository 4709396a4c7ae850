"""The Hermitian eigensolvers of `scipy.sparse.linalg`, with their signatures and return values.

An argument that asks for what Krylith's methods lack raises `NotImplementedError`.
"""

import warnings
from importlib import import_module
from typing import Any

import numpy as np

from ._arrays import Array, concatenated, copy_on_host
from ._eigenpairs import Eigenproblem, EigenReport, real_number

_ENDS = {"LM": "largest", "LA": "highest", "SA": "lowest", "SM": "nearest"}


def _refuse(function: str, argument: str, value: object, instead: str) -> None:
    raise NotImplementedError(f"{function} does not take {argument}={value!r}; {instead}")


def _histories(report: EigenReport, name: str) -> list[Array]:
    rows = np.array([getattr(pair, name) for pair in report.pairs]).T
    return list(rows[:, 0] if len(report.pairs) == 1 else rows)


def lobpcg(
    A: Any,
    X: Array,
    B: Any = None,
    M: Any = None,
    Y: Array = None,
    tol: float | None = None,
    maxiter: int | None = None,
    largest: bool = True,
    verbosityLevel: int = 0,
    retLambdaHistory: bool = False,
    retResidualNormsHistory: bool = False,
    restartControl: int = 20,
) -> tuple[Any, ...]:
    """As many eigenpairs of A x = lambda B x as X has columns, as `scipy.sparse.linalg.lobpcg`.

    `tol` bounds each |Ax - lambda B x|. Without it, the rule of `krylith.eigenpairs` holds. Without
    `maxiter` it goes on until then, and without M it chooses a preconditioner. It warns if it ends
    before. X stays as it is, and the histories have one row for each iteration and the start.
    """
    if restartControl != 20:
        _refuse("lobpcg", "restartControl", restartControl, "its basis stays orthonormal")
    if np.ndim(X) != 2:
        raise ValueError(f"X has shape {tuple(np.shape(X))}; expected 2 dimensions")
    has_tol = tol is not None and tol > 0
    values, vectors, report = Eigenproblem(A, B, M, X).solve(
        np.shape(X)[1],
        "highest" if largest else "lowest",
        inputs={"constraints": Y},
        rtol=0 if has_tol else None,
        atol=tol if has_tol else None,
        max_iterations=maxiter,
    )
    if not report.converged:
        message = f"Exited at iteration {report.iterations}: lobpcg ended with {report._outcome}"
        warnings.warn(message, stacklevel=2)
    for sentence in report.warnings:
        warnings.warn(sentence, stacklevel=2)
    if verbosityLevel > 0:
        print(f"lobpcg with {report.config}: {report._outcome}")
    wanted = (("value_history", retLambdaHistory), ("residual_history", retResidualNormsHistory))
    return values, vectors, *(_histories(report, name) for name, is_wanted in wanted if is_wanted)


def eigsh(
    A: Any,
    k: int = 6,
    M: Any = None,
    sigma: float | None = None,
    which: str = "LM",
    v0: Array = None,
    ncv: int | None = None,
    maxiter: int | None = None,
    tol: float = 0,
    return_eigenvectors: bool = True,
    Minv: Any = None,
    OPinv: Any = None,
    mode: str = "normal",
    rng: Any = None,
) -> Any:
    """k eigenpairs of A x = lambda M x in rising order, as `scipy.sparse.linalg.eigsh`.

    With `sigma`, it finds the nearest, so `which` is "LM" and `mode` "normal". `Minv` and `OPinv`
    serve as preconditioners, and `ncv` is the width of the block. A `tol` of 0 goes on as far as
    rounding allows. The start is the same in every call, unless you give `v0` or `rng`.
    """
    if which not in (*_ENDS, "BE"):
        raise ValueError(f"which is {which!r}; expected 'LM', 'SM', 'LA', 'SA' or 'BE'")
    if mode not in ("normal", "buckling", "cayley"):
        raise ValueError(f"mode is {mode!r}; expected 'normal', 'buckling' or 'cayley'")
    if mode != "normal":
        _refuse("eigsh", "mode", mode, "it has only the normal one")
    if sigma is not None and which != "LM":
        _refuse("eigsh", "which", which, "with sigma it finds the nearest eigenvalues, as for 'LM'")
    if OPinv is not None and sigma is None:
        raise ValueError("OPinv was given; expected sigma with it")
    if Minv is not None and (M is None or sigma is not None):
        raise ValueError("Minv was given; expected M with it, and no sigma")
    if k <= 0:
        raise ValueError(f"k is {k}; expected 1 or more")
    if ncv is not None and ncv <= k:
        raise ValueError(f"ncv is {ncv}; expected more than k")

    preconditioner = OPinv if sigma is not None else None if which == "SM" else Minv
    problem = Eigenproblem(A, M, preconditioner, v0)
    if v0 is None and rng is not None:
        problem.x0 = np.random.default_rng(rng).uniform(-1, 1, problem.A.shape[0])
    end = "nearest" if sigma is not None else _ENDS.get(which)
    found: list[tuple[Array, Array, EigenReport]] = []
    for side, count in [(end, k)] if end else [("highest", k - k // 2), ("lowest", k // 2)]:
        if count == 0:
            continue
        found.append(
            problem.solve(
                count,
                side,
                real_number("sigma", sigma or 0.0),
                # The two ends may meet in one eigenspace.
                inputs={"constraints": found[0][1] if found else None},
                extra_vectors=None if ncv is None else ncv - k,
                rtol=tol,
                max_iterations=maxiter,
            )
        )
    pairs = [pair for *_, report in found for pair in report.pairs]
    good = [j for j, pair in enumerate(pairs) if pair.status == "converged" or pair.residual_floor]
    good.sort(key=lambda j: pairs[j].value)
    values, vectors = (
        concatenated([own[part] for own in found], -1)[..., np.array(good, int)] for part in (0, 1)
    )
    for sentence in (sentence for *_, report in found for sentence in report.warnings):
        warnings.warn(sentence, stacklevel=2)
    if len(good) == k and (worst := max(pair.residual for pair in pairs)) > max(tol, 0.1):
        message = f"rounding left a relative residual of {worst:.1g}; an eigenvalue may be far off"
        warnings.warn(message, stacklevel=2)
    if len(good) < k:
        outcome = next(report._outcome for *_, report in found if not report.converged)
        failure = import_module("scipy.sparse.linalg").ArpackNoConvergence
        raise failure(f"eigsh ended with {outcome}", copy_on_host(values), copy_on_host(vectors))
    return (values, vectors) if return_eigenvectors else values
