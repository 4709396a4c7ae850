"""The sparse matrices of other libraries, as plain arrays."""

from __future__ import annotations

from importlib import import_module
from typing import Any, NamedTuple

from ._arrays import Array


class SparseParts(NamedTuple):
    """A sparse matrix of any library: "csr", "csc", "coo" or "bsr", with its two index arrays."""

    form: str
    first: Array
    second: Array
    values: Array
    block_size: int
    shape: tuple[int, ...]


def jax_triplets(A: Any) -> tuple[Array, Array, Array]:
    """The rows, columns and values of a BCOO or BCSR array. Its padding becomes zeros."""
    A = A.to_bcoo() if hasattr(A, "to_bcoo") else A
    if A.ndim != 2 or A.n_sparse != 2:
        raise ValueError(f"A is {A}; expected two sparse dimensions and no others")
    jnp = import_module("jax.numpy")
    rows, columns = A.indices.astype(jnp.promote_types(A.indices.dtype, "int32")).T
    is_entry = (rows < A.shape[0]) & (columns < A.shape[1])
    return rows * is_entry, columns * is_entry, jnp.where(is_entry, A.data, 0)


def sparse_parts(A: Any) -> SparseParts | None:
    """None for anything dense."""
    if isinstance(A, SparseParts):
        return A
    return SparseParts(*_arrays_of(A), tuple(A.shape)) if is_sparse(A) else None


def _arrays_of(A: Any) -> tuple[str, Array, Array, Array, int]:
    if hasattr(A, "nse"):
        return "coo", *jax_triplets(A), 1
    if not hasattr(A, "tocoo"):
        if str(A.layout) == "torch.sparse_bsr" and _has_square_blocks(blocks := A.values()):
            return "bsr", A.crow_indices(), A.col_indices(), blocks.reshape(-1), blocks.shape[1]
        if str(A.layout) == "torch.sparse_csc":
            return "csc", A.ccol_indices(), A.row_indices(), A.values(), 1
        if str(A.layout) == "torch.sparse_coo" and A.ndim == A.sparse_dim() == 2:
            return "coo", A._indices()[0], A._indices()[1], A._values(), 1
        tensor = (A.to_sparse_coo() if "_bs" in str(A.layout) else A).to_sparse_csr()
        return "csr", tensor.crow_indices(), tensor.col_indices(), tensor.values(), 1
    if A.format in ("csr", "csc"):
        # There may be spare room after the last entry.
        return A.format, A.indptr, A.indices[: A.nnz], A.data[: A.nnz], 1
    if A.format == "bsr" and _has_square_blocks(A.data):
        blocks = int(A.indptr[-1])
        return "bsr", A.indptr, A.indices[:blocks], A.data[:blocks].reshape(-1), A.data.shape[1]
    coo = A.tocoo()
    return "coo", coo.row, coo.col, coo.data, 1


def _has_square_blocks(values: Array) -> bool:
    return bool(values.ndim == 3 and values.shape[1] == values.shape[2])


def is_sparse(A: Any) -> bool:
    """Of SciPy or CuPy, of JAX, or of PyTorch."""
    return (
        hasattr(A, "tocoo")
        or hasattr(A, "nse")
        or str(getattr(A, "layout", "")).startswith("torch.sparse")
    )


def densified(b: Any) -> Array:
    """Sparse right-hand sides as an array of their own library; anything else as it is."""
    if not is_sparse(b):
        return b
    name = next(name for name in ("toarray", "to_dense", "todense") if hasattr(b, name))
    return getattr(b, name)()


class ValueOrder:
    """What a bare array of values means for a matrix whose source was not sorted by rows.

    SciPy and CuPy sort a matrix in place without a word, as in `spsolve`, and its `data` then has
    another order than the one that we keep.
    """

    def __init__(self, source: Any, parts: SparseParts) -> None:
        # With its attributes, this sees new arrays too, even once the source itself has gone.
        self._twin = source.__new__(type(source))
        self._twin.__dict__ = source.__dict__
        self._copies = parts.first.copy(), parts.second.copy()

    def has_changed(self) -> bool:
        now = _arrays_of(self._twin)[1:3]
        return not all(
            own.shape == copy.shape and bool((own == copy).all())
            for own, copy in zip(now, self._copies, strict=True)
        )

    def source_of(self, values: Array) -> Any:
        """The source, if these are its own values; else None."""
        return self._twin if values is getattr(self._twin, "data", None) else None
