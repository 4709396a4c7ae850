"""A constant A as a differentiable call saw it, whatever happens to it before the backward pass."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ._arrays import Array
from ._errors import check_products
from ._plain import Edition, Pass, PlainOperator
from ._sparse import sparse_parts


class Original(ABC):
    editions: list[Edition]
    matrices: Iterable[PlainOperator] = ()

    @staticmethod
    def of(A: Any) -> Original:
        return _OfOperator(A) if isinstance(A, PlainOperator) else _OfArrays(A)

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

    def __init__(self, A: PlainOperator) -> None:
        self._A = A
        self._of_matrix: dict[PlainOperator, Edition] = {}
        self._images: dict[PlainOperator, Array] = {}
        self._makers: dict[PlainOperator, Callable[..., PlainOperator]] = {}
        self._note(A)
        self._last_images, self._image_changes = dict(self._images), 0
        self.matrices, self.editions = list(self._of_matrix), list(self._of_matrix.values())

    def _note(self, op: PlainOperator) -> None:
        if edition := op._edition():
            self._of_matrix[op] = edition
            return
        if not op._follows_operands:
            self._images[op] = _image(op)
        if op._operands:
            self._makers[op] = op._make
        for operand in op._operands:
            self._note(operand)

    def is_current(self) -> bool:
        return (
            all(edition.saved is None for edition in self.editions)
            and all(op._make is make for op, make in self._makers.items())
            and all(_has_image(op, image) for op, image in self._images.items())
        )

    def stamp(self) -> int:
        for op, image in self._last_images.items():
            if not _has_image(op, image):
                self._last_images[op] = _image(op)
                self._image_changes += 1
        return self._image_changes + sum(op._changes for op in (*self._of_matrix, *self._makers))

    def present(self) -> PlainOperator:
        return self._A

    def restored(self) -> PlainOperator:
        return self._restored(self._A)

    def _restored(self, op: PlainOperator) -> PlainOperator:
        if op in self._of_matrix:
            return self._of_matrix[op].saved or op
        if op in self._images and _has_image(op, self._images[op]):
            return op
        operands = tuple(map(self._restored, op._operands))
        is_same = not operands or (operands == op._operands and op._make is self._makers[op])
        again = op if is_same else self._makers[op](*operands)
        if op in self._images and not _has_image(again, self._images[op]):
            raise ValueError(
                f"{op!r} has changed since the forward pass, and its earlier values cannot be "
                "kept; for a gradient, make a new one for each set of values"
            )
        return again


def _image(op: PlainOperator) -> Array:
    x = np.random.default_rng(0).standard_normal(op.shape[1]).astype(op.dtype)
    image = np.empty(op.shape[0], op.dtype)
    check_products(op._multiply(x, Pass(), image), image)
    return image


def _has_image(op: PlainOperator, image: Array) -> bool:
    now = _image(op)
    if _is_equal(now, image):
        return True
    gaps, sizes, slack = abs(now - image), abs(image), np.finfo(image.dtype).eps ** 0.7
    if not _is_equal(now, _image(op)):
        # Its sums have no fixed order, so a single row says little.
        return not np.linalg.norm(gaps) > slack * np.linalg.norm(sizes)
    # Row by row, or a heavy one would hide the others.
    return not (gaps > slack * np.maximum(sizes, np.median(sizes))).any()
