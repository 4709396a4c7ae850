"""A constant A as a differentiable call saw it, whatever happens to it before the backward pass."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ._arrays import Array
from ._matrix import Edition, Matrix
from ._operator import Operator
from ._sparse import sparse_parts


class Original(ABC):
    editions: list[Edition]
    matrices: Iterable[Matrix] = ()

    @staticmethod
    def of(A: Any) -> Original:
        return _OfOperator(A) if isinstance(A, Operator) else _OfArrays(A)

    @abstractmethod
    def is_current(self) -> bool: ...

    @abstractmethod
    def stamp(self) -> int:
        """A number that tells A's present values from its earlier ones."""

    @abstractmethod
    def present(self) -> Any:
        """A as it is now."""

    @abstractmethod
    def restored(self) -> Any:
        """A as it was."""


def _is_equal(first: Array, second: Array) -> bool:
    if first.shape != second.shape or first.dtype != second.dtype:
        return False
    same = first == second
    return bool(same.all() or (same | (first != first) & (second != second)).all())


class _OfArrays(Original):
    """Arrays change without a word, so they are copied at once. Calls share an equal copy."""

    _latest: WeakValueDictionary[int, Edition] = WeakValueDictionary()  # noqa: RUF012
    _numbers = count()

    def __init__(self, A: Any) -> None:
        self._A = A
        self._last_seen = self._edition()
        self.editions = [self._last_seen]

    def _holds(self, edition: Edition) -> bool:
        now, saved = self.present(), edition.saved
        if not isinstance(now, tuple) or not isinstance(saved, tuple):
            return type(now) is type(saved) and _is_equal(now, saved)
        return all(
            _is_equal(own, other) if hasattr(own, "dtype") else own == other
            for own, other in zip(now, saved, strict=True)
        )

    def _edition(self) -> Edition:
        last = self._latest.get(id(self._A))
        if last is not None and self._holds(last):
            return last
        now = self.present()
        edition = Edition(next(self._numbers), last)
        edition.saved = (
            type(now)(*(own.copy() if hasattr(own, "dtype") else own for own in now))
            if isinstance(now, tuple)
            else now.copy()
        )
        self._latest[id(self._A)] = edition
        return edition

    def is_current(self) -> bool:
        return self._holds(self.editions[0])

    def stamp(self) -> int:
        self._last_seen = self._edition()
        return self._last_seen.number

    def present(self) -> Any:
        return sparse_parts(self._A) or (
            self._A if hasattr(self._A, "dtype") else np.array(self._A)
        )

    def restored(self) -> Any:
        return self.editions[0].saved


class _OfOperator(Original):
    """A `Matrix` saves its values only when it gets new ones. Of an operator without entries, the
    image of one vector tells whether it is still the same.
    """

    def __init__(self, A: Operator) -> None:
        self._A = A
        self._of_matrix: dict[Matrix, Edition] = {}
        self._images: dict[Operator, Array] = {}
        self._note(A)
        self.matrices, self.editions = list(self._of_matrix), list(self._of_matrix.values())

    def _note(self, op: Operator) -> None:
        if isinstance(op, Matrix):
            self._of_matrix[op] = op._edition()
            return
        if not op._follows_operands:
            self._images[op] = _image(op)
        for operand in op._operands:
            self._note(operand)

    def is_current(self) -> bool:
        return all(edition.saved is None for edition in self.editions) and all(
            map(self._is_unchanged, self._images)
        )

    def _is_unchanged(self, op: Operator, candidate: Operator | None = None) -> bool:
        image = self._images[op]
        gap = np.linalg.norm(_image(candidate or op) - image)
        return not gap > np.finfo(image.dtype).eps ** 0.7 * np.linalg.norm(image)

    def stamp(self) -> int:
        return sum(own._changes for own in self._of_matrix)

    def present(self) -> Operator:
        return self._A

    def restored(self) -> Operator:
        return self._restored(self._A)

    def _restored(self, op: Operator) -> Operator:
        if isinstance(op, Matrix):
            return self._of_matrix[op].saved or op
        if op in self._images and self._is_unchanged(op):
            return op
        operands = tuple(map(self._restored, op._operands))
        again = op if operands == op._operands else op._make(*operands)
        if op in self._images and not self._is_unchanged(op, again):
            raise ValueError(
                f"{op!r} has changed since the forward pass, and its earlier values cannot be "
                "kept; for a gradient, make a new one for each set of values"
            )
        return again


def _image(op: Operator) -> Array:
    return op @ np.random.default_rng(0).standard_normal(op.shape[1]).astype(op.dtype)
