"""The routines that `krylith.blas` and `krylith.tiled` share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np

from . import _core
from ._arrays import SCALARS, Array, Library, is_opencl, library_of, writable

Done = TypeVar("Done")


@dataclass
class Call:
    """A routine with its arguments, each kind in the order of BLAS."""

    routine: str
    inputs: dict[str, Array]
    outputs: dict[str, Array]
    letters: Sequence[str] = ()
    alpha: complex = 0
    beta: complex = 0
    pivots: Any = ()
    arrays: list[tuple[Library, Array]] = field(default_factory=list)
    """Inputs and then outputs, as the core can use them."""
    copied_outputs: list[tuple[Array, Array]] = field(default_factory=list)
    copied: bool = False
    result: complex = 0
    """Of a routine that has a value, once it has run."""

    def __post_init__(self) -> None:
        for letter in self.letters:
            if not isinstance(letter, str) or len(letter) != 1 or not letter.isascii():
                raise ValueError(f"an option of {self.routine} is {letter!r}; expected one letter")
        pivots = np.asarray(self.pivots)
        if pivots.ndim != 1 or (pivots.size and pivots.dtype.kind not in "iu"):
            raise TypeError(
                f"pivots has dtype {pivots.dtype} and shape {pivots.shape}; "
                "expected a row of integers"
            )
        self.core = _core.DenseCall(
            self.routine,
            "".join(self.letters),
            complex(self.alpha),
            complex(self.beta),
            pivots.tolist(),
        )

        self.on_opencl = any(map(is_opencl, (*self.inputs.values(), *self.outputs.values())))
        if self.on_opencl:
            return
        first, model = next(iter((self.outputs or self.inputs).items()))
        library = library_of(model)
        self.dtype = library.dtype(library.take(model))
        if self.dtype not in SCALARS:
            raise TypeError(
                f"{first} has dtype {self.dtype}; "
                "expected float32, float64, complex64 or complex128"
            )
        for name, x in self.inputs.items():
            library = library_of(x)
            usable = library.readable(x, self.dtype, name)
            self.copied |= usable is not x
            self.arrays.append((library, usable))
        for name, x in self.outputs.items():
            self._add_output(name, x)

    def _add_output(self, name: str, x: Array) -> None:
        library, x = writable(x, self.dtype, name)
        usable = x if library.in_place(x) else library.copy(x, self.dtype)
        if usable is not x:
            self.copied = True
            self.copied_outputs.append((x, usable))
        self.arrays.append((library, usable))

    def split(self, exported: list[Any]) -> tuple[list[Any], list[Any]]:
        return exported[: len(self.inputs)], exported[len(self.inputs) :]

    def write_back(self) -> None:
        for target, source in self.copied_outputs:
            target[...] = source


class Routines(Generic[Done]):
    """Each works in place. `where` holds the keywords of the module that it is called from."""

    def __init__(self, run: Callable[..., Done]) -> None:
        self._run = run

    def gemm(
        self,
        a: Array,
        b: Array,
        c: Array,
        alpha: complex = 1,
        beta: complex = 0,
        transa: str = "N",
        transb: str = "N",
        **where: Any,
    ) -> Done:
        """c = alpha op(a) op(b) + beta c"""
        return self._run(
            Call("gemm", {"a": a, "b": b}, {"c": c}, (transa, transb), alpha, beta), **where
        )

    def symm(
        self,
        a: Array,
        b: Array,
        c: Array,
        alpha: complex = 1,
        beta: complex = 0,
        side: str = "L",
        uplo: str = "L",
        **where: Any,
    ) -> Done:
        """c = alpha a b + beta c, or with side "R" b a, for a symmetric a."""
        return self._run(
            Call("symm", {"a": a, "b": b}, {"c": c}, (side, uplo), alpha, beta), **where
        )

    def hemm(
        self,
        a: Array,
        b: Array,
        c: Array,
        alpha: complex = 1,
        beta: complex = 0,
        side: str = "L",
        uplo: str = "L",
        **where: Any,
    ) -> Done:
        """`symm` for a Hermitian a."""
        return self._run(
            Call("hemm", {"a": a, "b": b}, {"c": c}, (side, uplo), alpha, beta), **where
        )

    def syrk(
        self,
        a: Array,
        c: Array,
        alpha: complex = 1,
        beta: complex = 0,
        uplo: str = "L",
        trans: str = "N",
        **where: Any,
    ) -> Done:
        """One triangle of c = alpha op(a) op(a)^T + beta c"""
        return self._run(Call("syrk", {"a": a}, {"c": c}, (uplo, trans), alpha, beta), **where)

    def herk(
        self,
        a: Array,
        c: Array,
        alpha: float = 1,
        beta: float = 0,
        uplo: str = "L",
        trans: str = "N",
        **where: Any,
    ) -> Done:
        """One triangle of c = alpha op(a) op(a)^H + beta c"""
        return self._run(Call("herk", {"a": a}, {"c": c}, (uplo, trans), alpha, beta), **where)

    def syr2k(
        self,
        a: Array,
        b: Array,
        c: Array,
        alpha: complex = 1,
        beta: complex = 0,
        uplo: str = "L",
        trans: str = "N",
        **where: Any,
    ) -> Done:
        """One triangle of c = alpha op(a) op(b)^T + alpha op(b) op(a)^T + beta c"""
        return self._run(
            Call("syr2k", {"a": a, "b": b}, {"c": c}, (uplo, trans), alpha, beta), **where
        )

    def her2k(
        self,
        a: Array,
        b: Array,
        c: Array,
        alpha: complex = 1,
        beta: float = 0,
        uplo: str = "L",
        trans: str = "N",
        **where: Any,
    ) -> Done:
        """One triangle of c = alpha op(a) op(b)^H + conj(alpha) op(b) op(a)^H + beta c"""
        return self._run(
            Call("her2k", {"a": a, "b": b}, {"c": c}, (uplo, trans), alpha, beta), **where
        )

    def trmm(
        self,
        a: Array,
        b: Array,
        alpha: complex = 1,
        side: str = "L",
        uplo: str = "L",
        trans: str = "N",
        diag: str = "N",
        **where: Any,
    ) -> Done:
        """b = alpha op(a) b, or with side "R" b op(a), for a triangular a."""
        return self._run(
            Call("trmm", {"a": a}, {"b": b}, (side, uplo, trans, diag), alpha), **where
        )

    def trsm(
        self,
        a: Array,
        b: Array,
        alpha: complex = 1,
        side: str = "L",
        uplo: str = "L",
        trans: str = "N",
        diag: str = "N",
        **where: Any,
    ) -> Done:
        """`trmm` with the inverse of op(a)."""
        return self._run(
            Call("trsm", {"a": a}, {"b": b}, (side, uplo, trans, diag), alpha), **where
        )

    def getrf(self, a: Array, **where: Any) -> Any:
        """a = P L U. Waits, and returns the pivots as `scipy.linalg.lu_factor` does."""
        return self._pivots_of(Call("getrf", {}, {"a": a}), where)

    def getrs(self, a: Array, pivots: Any, b: Array, trans: str = "N", **where: Any) -> Done:
        """b = op(A)^-1 b, from what `getrf` left."""
        return self._run(Call("getrs", {"a": a}, {"b": b}, (trans,), pivots=pivots), **where)

    def gesv(self, a: Array, b: Array, **where: Any) -> Any:
        """`getrf`, and then `getrs`. Returns the pivots."""
        return self._pivots_of(Call("gesv", {}, {"a": a, "b": b}), where)

    def potrf(self, a: Array, uplo: str = "L", **where: Any) -> Done:
        """a = L L^H, or U^H U, in that triangle. Waits."""
        return self._run(Call("potrf", {}, {"a": a}, (uplo,)), **where)

    def potrs(self, a: Array, b: Array, uplo: str = "L", **where: Any) -> Done:
        """b = A^-1 b, from what `potrf` left."""
        return self._run(Call("potrs", {"a": a}, {"b": b}, (uplo,)), **where)

    def posv(self, a: Array, b: Array, uplo: str = "L", **where: Any) -> Done:
        """`potrf`, and then `potrs`."""
        return self._run(Call("posv", {}, {"a": a, "b": b}, (uplo,)), **where)

    def _pivots_of(self, call: Call, where: dict[str, Any]) -> Any:
        self._run(call, **where)
        return np.array(call.core.pivots, np.int64)
