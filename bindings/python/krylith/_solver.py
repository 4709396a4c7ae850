from __future__ import annotations

import math
import threading
import time
import warnings
import weakref
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from . import _core
from ._arrays import (
    NUMPY,
    Array,
    copy_on_host,
    dtype_of,
    is_complex_for,
    library_of,
    scalar_for,
    writable,
)
from ._config import Config, inputs_for, keys_of, text_of, with_keywords
from ._errors import ConvergenceError
from ._matrix import plain_matrix
from ._operands import as_operator, is_function
from ._operator import Operator
from ._report import Report, joined
from ._sparse import densified


def describe_kinds() -> str:
    """Every kind that a config can name, with its keys and their defaults."""
    return _core.describe_kinds()


def _tree_of(solver: weakref.ref[Solver]) -> str:
    """A report does not keep its solver's memory alive."""
    alive = solver()
    return "" if alive is None else alive.describe()


def _read(key: str, solver: Solver) -> Any:
    return _core.key_of_config(solver.config, key)


def _tolerance(key: str) -> property:
    def write(solver: Solver, value: float) -> None:
        if value is None:
            raise TypeError(f"{key} is None; expected a number")
        _core.set_tolerances(solver._core, keys_of(**{key: value}))
        solver._keep({**solver._options, key: value})
        solver._changes += 1

    doc = "For all later solves and products; it reads None until it is set."
    return property(partial(_read, key), write, doc=doc)


def _fixed(key: str) -> property:
    def write(solver: Solver, value: object) -> None:
        raise AttributeError(f"{key} is fixed when a Solver is made; make another for a new one")

    return property(None if key == "monitor" else partial(_read, key), write, doc="As it was made.")


# Other libraries' names and the arguments of `Solver`, which would be assigned without effect.
_SETTINGS_ELSEWHERE = {
    **dict.fromkeys(("tol", "tolerance", "reltol", "rel_tol"), "rtol"),
    **dict.fromkeys(("abstol", "abs_tol"), "atol"),
    **dict.fromkeys(("maxiter", "maxit", "max_it", "max_iter", "maxiters"), "max_iterations"),
    **dict.fromkeys(("x0", "guess"), "x0 in solve"),
    **dict.fromkeys(
        ("M", "pc", "callback", "null_space", "near_null_space", "coordinates", "fields", "inputs"),
        "an argument of a new Solver",
    ),
}


class Solver(Operator):
    """A Krylov method on one operator, which keeps its work space from solve to solve.

    A is an `Operator`, or whatever `krylith.matrix` takes. `config` describes the whole solver, as
    a text such as "cg(pc=amg(smoothing_steps=3), rtol=1e-10)" or as nested dicts with a "kind"
    each; `describe_kinds()` lists the names. Or give a `method`, such as "cg" or "gmres", and a
    `preconditioner`: a text such as "amg" or "none", or an operator that approximates the inverse
    of A. What is left out is chosen from the matrix, and where a chosen method fails, the next is
    tried.

    Each column goes on until |b - Ax| <= max(rtol |b|, atol), and an estimate of the relative
    error in x is at most etol. rtol is by default 1e-8, and 1e-5 in single precision. etol is by
    default 100 times that tolerance, and with 0 the residual alone decides. `solver @ b` is such a
    solve too, and raises `ConvergenceError` if it fails before a `max_iterations` that you set.
    `monitor(iterations, residual)` is called after each iteration, and returns False to stop.

    After `A.set_values`, each solve keeps, refreshes or rebuilds a preconditioner that was named or
    chosen, whichever is cheapest. `refresh` may instead be "never", "always" or "rebuild". One that
    you built and handed over is yours to refresh. With `guess_from`, from 1 to 8, a solve starts
    from the best combination of `x0` and so many earlier solutions.

    What you know of the problem helps the choice. `null_space` and `near_null_space` have a column
    for each vector that A maps to zero, or nearly does. `coordinates` has a row for each node or
    unknown. `fields` is a label for each row, or a list or dict of each field's rows. `inputs`
    holds other arrays and matrices by name, such as "pressure_mass" and "gradient".
    """

    rtol = _tolerance("rtol")
    atol = _tolerance("atol")
    etol = _tolerance("etol")
    max_iterations = _tolerance("max_iterations")
    restart = _fixed("restart")
    shadow_vectors = _fixed("shadow_vectors")
    scaled = _fixed("scaled")
    history = _fixed("history")
    guess_from = _fixed("guess_from")
    monitor = _fixed("monitor")
    _basis: _core.Operator | None = None

    def __init__(
        self,
        A: Any,
        method: str | None = None,
        preconditioner: Any = None,
        *,
        config: Config | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        etol: float | None = None,
        max_iterations: int | None = None,
        restart: int | None = None,
        shadow_vectors: int | None = None,
        history: bool | None = None,
        refresh: str | None = None,
        guess_from: int | None = None,
        monitor: Callable[[int, float], object] | None = None,
        near_null_space: Array = None,
        null_space: Array = None,
        coordinates: Array = None,
        fields: Any = None,
        inputs: Mapping[str, Any] | None = None,
    ) -> None:
        if is_function(A) and hasattr(A, "shape"):
            A = as_operator(A, 0, scalar_for(dtype_of(A) or float, "A"), None, NUMPY)
        elif is_function(A):
            raise TypeError("A is a callable without a shape; krylith.operator gives it one")
        self.A: Operator = A if isinstance(A, Operator) else plain_matrix(A)
        is_named = isinstance(preconditioner, str)
        if is_named and method is not None and "(" in method:
            raise ValueError("method names the whole solver; expected no preconditioner by name")
        if config is not None and (method is not None or is_named):
            raise ValueError("config names the whole solver; expected no method or preconditioner")
        like_a = self.A.shape[1], self.A.dtype, self.A.device, NUMPY
        is_given = preconditioner is not None and not is_named
        self._given = as_operator(preconditioner, *like_a) if is_given else None
        # A method that is named by itself gets a preconditioner chosen for it.
        is_bare = method is not None and "(" not in method and preconditioner is None

        def goes_on(iterations: int, residual: float) -> bool:
            answer = monitor(iterations, residual) if monitor else None
            return answer is None or bool(answer)

        keys: dict[str, Any] = keys_of(
            rtol=rtol,
            atol=atol,
            etol=etol,
            max_iterations=max_iterations,
            restart=restart,
            shadow_vectors=shadow_vectors,
            history=history,
            guess_from=guess_from,
        )
        if refresh is not None:
            if not isinstance(refresh, str):
                raise TypeError(f"refresh is of type {type(refresh).__name__}; expected a str")
            keys["refresh"] = refresh
        known = with_keywords(
            {
                name: as_operator(given, *like_a) if is_function(given) else given
                for name, given in (inputs or {}).items()
            },
            near_null_space=near_null_space,
            null_space=null_space,
            coordinates=coordinates,
            fields=fields,
        )
        started = time.perf_counter()
        named, kept = inputs_for(self.A, known)
        text = None if config is None else text_of(config)
        core = _core.solver(
            (method or "auto") if text is None else text,
            self.A._core,
            preconditioner if is_named else None,
            is_bare,
            self._given._core if self._given else None,
            keys,
            named,
            None if monitor is None else weakref.proxy(goes_on),
        )
        super().__init__(core, self.A.device, self.A, self._given, goes_on, *kept)
        self._setup_seconds = time.perf_counter() - started
        choice = {"method": method, "preconditioner": preconditioner, "config": text}
        self._keep({**choice, "inputs": known, **keys})

    def _keep(self, options: dict[str, Any]) -> None:
        self._options = options
        self._made_by(lambda own: Solver(own, **options), self.A)

    def _null_basis(self) -> _core.Operator | None:
        if self._basis is None and (given := self._options["inputs"]["null_space"]) is not None:
            columns = copy_on_host(given).reshape(len(given), -1)
            basis = np.linalg.qr(columns.astype(np.result_type(columns, float)))[0]
            self._basis = plain_matrix(basis, self.device, dtype=self.dtype)._core
        return self._basis

    def _drop_atol(self, stack: ExitStack) -> None:
        if self.atol:
            for key, value in (("atol", 0), *([("rtol", 1e-5)] if self.rtol == 0 else [])):
                stack.callback(_core.set_tolerances, self._core, {key: getattr(self, key)})
                _core.set_tolerances(self._core, {key: value})
        super()._drop_atol(stack)

    def __setattr__(self, name: str, value: object) -> None:
        if name in _SETTINGS_ELSEWHERE:
            raise AttributeError(f"a Solver has no {name}; expected {_SETTINGS_ELSEWHERE[name]}")
        super().__setattr__(name, value)

    @property
    def config(self) -> str:
        """The text of the solver that the next solve starts with."""
        return _core.config(self._core)

    @property
    def method(self) -> str:
        """The kind of that solver, such as "cg"."""
        return self.config.partition("(")[0]

    @property
    def preconditioner(self) -> Operator | None:
        """That solver's."""
        if self._given is not None:
            return self._given
        core = _core.preconditioner_of(self._core)
        return None if core is None else Operator(core, self.device, *self._parts)

    def solve(
        self,
        b: Array,
        x0: Array = None,
        *,
        out: Array = None,
        rtol: float | None = None,
        atol: float | None = None,
        etol: float | None = None,
        max_iterations: int | None = None,
    ) -> tuple[Array, Report]:
        """x, in b's library or in `out`, and how the solve ended. b has one column or several.

        The tolerances hold for this solve alone. `out` may be `x0`. Not converging is no exception
        here: look at the report. Ctrl-C ends the solve.
        """
        x, report, _ = self._solve(
            densified(b),
            x0,
            out,
            keys_of(rtol=rtol, atol=atol, etol=etol, max_iterations=max_iterations),
        )
        return x, report

    def _solve(
        self, b: Array, x0: Array, out: Array, tolerances: Mapping[str, float]
    ) -> tuple[Array, Report, str]:
        """Also says in words how it ended."""
        device, dtype = self.device, self.dtype
        rows, cols = self.A.shape
        b = b if hasattr(b, "dtype") else library_of(b).take(b)
        if b.dtype is not dtype and is_complex_for(b, dtype):
            return self._solve_parts(b, x0, out, tolerances)
        started = time.perf_counter()
        library = library_of(b)
        b = library.readable(b, dtype, "b")
        if b.ndim not in (1, 2) or b.shape[0] != rows:
            raise self.A._wrong_shape("b", b.shape, rows)
        shape = (cols, *b.shape[1:])
        if out is None:
            target, x = library, library.empty(shape, dtype, device)
        else:
            target, x = writable(out, dtype, "out")
            if tuple(x.shape) != shape:
                raise ValueError(f"out has shape {tuple(x.shape)}; expected {shape}")
            if not target.in_place(x):
                raise ValueError("out is misaligned or has negative strides")
        guess_library, guess = library_of(x0), None
        if x0 is not None:
            guess = guess_library.readable(x0, dtype, "x0", may_narrow=True)
            if tuple(guess.shape) != shape:
                raise ValueError(f"x0 has shape {tuple(guess.shape)}; expected {shape}")
        parts = _core.solve(
            self._core,
            library.export(b, device),
            target.export(x, device),
            None if guess is None else guess_library.export(guess, device),
            tolerances,
            threading.current_thread() is threading.main_thread(),
        )
        for used in {library, guess_library} - {target}:
            used.release(device)
        report, outcome = Report._from_core(*parts)
        report._note(
            _seconds=(("set-up", self._setup_seconds), ("solving", time.perf_counter() - started)),
            _tree=partial(_tree_of, weakref.ref(self)),
        )
        delivered = target.deliver(x, device)
        return delivered if out is None else out, report, outcome

    def _solve_parts(
        self, b: Array, x0: Array, out: Array, tolerances: Mapping[str, float]
    ) -> tuple[Array, Report, str]:
        """A real solver takes the real and imaginary parts of b in turn."""
        if out is not None:
            writable(out, np.result_type(self.dtype, np.complex64), "out")
            if tuple(out.shape) != (shape := (self.A.shape[1], *b.shape[1:])):
                raise ValueError(f"out has shape {tuple(out.shape)}; expected {shape}")
        if atol := tolerances.get("atol", self.atol):
            tolerances = {**tolerances, "atol": atol / math.sqrt(2)}
        guess = None if x0 is None else (x0 if hasattr(x0, "dtype") else np.asarray(x0)) + 0j
        first, second = (
            self._solve(getattr(b, part), getattr(guess, part, None), None, tolerances)
            for part in ("real", "imag")
        )
        x = first[0] + 1j * second[0]
        if out is not None:
            out[...] = x
        # Each part's share of a column's squared norm; scaled first, against overflow.
        largest = float(abs(b).max()) if 0 not in b.shape else 0.0
        columns = b.reshape(b.shape[0], -1) if 0 not in b.shape else b
        columns = columns / largest if 0 < largest < math.inf else columns
        real, imaginary = (
            (part**2).sum(0).reshape(-1).tolist() for part in (columns.real, columns.imag)
        )
        report = joined(
            first[1], second[1], [r / (r + i or 1) for r, i in zip(real, imaginary, strict=True)]
        )
        ending = report.status, report.residual_floor
        worse = first if ending == (first[1].status, first[1].residual_floor) else second
        return x if out is None else out, report, worse[2]


def solve_or_raise(solver: Solver, b: Array, x0: Array, out: Array) -> tuple[Array, Report]:
    x, report, outcome = solver._solve(b, x0, out, {})
    require_solved(solver, x, report, outcome)
    return x, report


def require_solved(solver: Solver, x: Array, report: Report, outcome: str) -> None:
    sentences = list(report.warnings)
    if report.residual_floor and solver.rtol is None and not solver.atol:
        # An operator's noise may be larger than the residual that was fitted to it.
        residual = max(report.residual, report.residual_floor)
        sentences.append(
            f"x has a residual of {residual:.2g}, since rounding in {solver.dtype} allows "
            "no less; the default tolerance is not met"
        )
    elif report.status not in ("converged", "least_squares"):
        message = "; ".join([f"{report.config} ended with {outcome}", *sentences])
        raise ConvergenceError(message, x, report)
    for sentence in sentences:
        warnings.warn(sentence, stacklevel=4)
