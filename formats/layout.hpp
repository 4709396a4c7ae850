#pragma once

#include "formats/analysis/row_measures.hpp"
#include "formats/operands.hpp"
#include "formats/sparse/pattern.hpp"
#include "vectors/residual.hpp"

namespace krylith::detail {

/// What became of new values. Unless they are `in_place`, recorded graphs are out of date. A layout
/// that they are `unfit` for has lost its values, and only knows its pattern.
enum class Stored { in_place, moved, unfit };

/// One way to store a sparse matrix in Krylith's own format: slices, stencils or tiles. Values come
/// and go row by row.
template <Scalar T>
class Layout {
public:
    virtual ~Layout() = default;

    /// Returns whether its scratch space has moved.
    virtual bool prepare(Index /*columns*/) { return false; }
    virtual void multiply(const Operands<T>& operands) const = 0;
    virtual bool fuses_dot(const Operands<T>& operands) const = 0;
    virtual void accurate_residual(const Residual<T>& residual) const = 0;
    virtual void over_rows(const RowPass<T>& pass) const = 0;
    /// `diagonal` comes filled with zeros.
    virtual void copy_diagonal(const View<T>& diagonal) const = 0;

    virtual Pattern pattern() const = 0;
    /// `known` is its pattern, or null.
    virtual Csr<T> csr(std::shared_ptr<const Pattern> known) const = 0;
    virtual Stored store(const kernels::Number<T>* values) = 0;
    virtual std::unique_ptr<Layout> clone() const = 0;
    virtual std::unique_ptr<Layout<Single<T>>> rounded() const = 0;
    /// Brings such a copy up to date, in place.
    virtual void round_into(Layout<Single<T>>& copy) const = 0;

    /// So many entries below the diagonal are known to equal their mirror images.
    virtual Index mirrored() const { return 0; }
    virtual bool favours_row_major() const { return false; }
    virtual bool might_gain_from_tiles() const { return false; }
    virtual std::size_t bytes() const = 0;
    /// Those that a product reads.
    virtual std::size_t product_bytes() const = 0;
    /// Lines of `describe()`.
    virtual std::string details() const = 0;
};

template <Scalar T>
using LayoutPointer = std::unique_ptr<Layout<T>>;

template <Scalar T>
LayoutPointer<T> make_slices(Csr<T> A);

// These two are null where the matrix does not suit them.

/// For few distinct rows, as with constant coefficients on a grid.
template <Scalar T>
LayoutPointer<T> make_stencils(const Pattern& pattern, const kernels::Number<T>* values);
/// For a mesh's square matrix without very long rows. With `shares_pairs`, entries that equal their
/// mirror images are stored once.
template <Scalar T>
LayoutPointer<T> make_tiles(const std::shared_ptr<const Pattern>& pattern,
                            const kernels::Number<T>* values, bool shares_pairs);

}  // namespace krylith::detail
