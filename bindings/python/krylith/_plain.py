"""An operator as a differentiable call sees it. `Operator` adds the algebra and the gradients."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

from . import _core
from ._arrays import SCALARS, Array, library_of
from ._device import Device


class Pass(NamedTuple):
    adjoint: bool = False
    is_derivative: bool = False
    """Its vector is a tangent or a gradient, to which no absolute tolerance applies."""
    is_live: bool = False
    """A constant A counts as it is now, and not as it was at the call."""


class Edition:
    """A matrix's values between two changes, for as long as some gradient may need them."""

    def __init__(self, number: int, earlier: Edition | None) -> None:
        self.number = number
        self.saved: Any = None
        """A copy, which a `Matrix` makes only just before a change."""
        self.on_change: Callable[[Edition], None] = lambda edition: None
        self.is_succeeded = False
        """The program that used these values is known to have gone on with others."""
        self.earlier: Callable[[], Edition | None] = lambda: None
        if earlier is not None:
            earlier.is_succeeded, self.earlier = True, weakref.ref(earlier)


class PlainOperator:
    # A gradient makes an operator anew, from its operands as they were.
    _operands: tuple[PlainOperator, ...] = ()
    _make: Callable[..., PlainOperator]
    _changes = 0
    """Counts a matrix's new values, and a solver's new tolerances."""
    _follows_operands = False
    """It has no state of its own, which a callable and a preconditioner do."""
    _await_users: Callable[[], object] = staticmethod(lambda: None)
    """Waits for the compiled functions that read a matrix's values, and that run on their own."""

    def __init__(self, core: _core.Operator, device: Device, *parts: object) -> None:
        self._core = core
        # The core refers to callbacks only weakly, since the garbage collector cannot look into it.
        # So each operator keeps its own, and the operators that it is made of.
        self._parts = parts
        rows, cols, scalar = core.traits()
        self.device = device
        self.shape = rows, cols
        self.dtype = SCALARS[scalar]

    def _edition(self) -> Edition | None:
        """Only a matrix has values of its own."""
        return None

    def _null_basis(self) -> _core.Operator | None:
        """Only a solver is told of a null space."""
        return None

    def _drop_atol(self, stack: ExitStack) -> None:
        """From all the solvers in it, until the stack closes."""
        for operand in self._operands:
            operand._drop_atol(stack)

    def _multiply(self, x: Array, turn: Pass, out: Array) -> Any:
        """Returns the solves that this took, for `check_products`."""
        library, device = library_of(x), self.device
        x = library.readable(x, self.dtype, "x")
        # A solution has no part in the null space, so the loss cannot depend on that part.
        basis = self._null_basis() if turn.adjoint else None
        with ExitStack() as stack:
            if turn.is_derivative:
                self._drop_atol(stack)
            given, result = (library.export(own, device) for own in (x, library.take(out)))
            solves = self._core.multiply(given, result, "C" if turn.adjoint else "N", basis)
        library.release(device)
        return solves
