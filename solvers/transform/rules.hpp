#pragma once

#include <krylith/multivector.hpp>
#include <krylith/preconditioners.hpp>

#include "formats/distributed/distributed_csr.hpp"
#include "formats/sparse/pattern.hpp"
#include "formats/system_matrix.hpp"

// The rules behind the steps of `transformed`, in their order. Each has a source file of its own.
namespace krylith::detail {

/// Many preconditioners need a diagonal without zeros, or a positive one. A matrix with empty rows
/// or a negative diagonal can have them all the same, if they are built for a slightly changed
/// copy.
template <Scalar T>
class Regularization {
public:
    /// That of the copy.
    MultiVector<T> diagonal;
    /// The copy is `sign` times A, and if it `fills`, has an entry on the diagonal of each empty
    /// row.
    bool fills = false;
    Real<T> sign = 1;

    static Regularization of(const SystemMatrix<T>& A, bool may_fill, bool wants_positive);
    bool changes_anything() const { return fills || sign < 0; }
    /// It has an entry on each diagonal place, so its pattern suits any later values.
    DistributedCsr<T> applied_to(const SystemMatrix<T>& A) const;
};

/// Real factors that turn A into diag(left) A diag(right). Each has the own rows, or is empty where
/// it would be all ones.
template <Scalar T>
class Scaling {
public:
    std::optional<MultiVector<T>> left{}, right{};

    // These rules give powers of two, so that nothing is rounded.
    /// Brings the diagonal near 1, and keeps the symmetry.
    static Scaling by_diagonal(const MultiVector<T>& diagonal);
    /// Brings each row's and then each column's largest entry near 1, in one process.
    static Scaling by_largest_entries(const Csr<T>& A);
    /// The same with equal factors on both sides.
    static Scaling symmetrically(const Csr<T>& A);

    bool any() const { return left || right; }
    void apply_to(const DistributedCsr<T>& A) const;
    std::size_t bytes() const {
        return sizeof(T) *
               static_cast<std::size_t>((left ? left->rows() : 0) + (right ? right->rows() : 0));
    }
};

/// New numbers for the rows and unknowns of a matrix whose own keep neighbours far apart. Every
/// pass of the set-up and of the cycle then finds its operands in the cache, on all levels.
template <Scalar T>
class Reordering {
public:
    /// Empty where the matrix is small, or in a good order.
    static std::optional<Reordering> of(const Pattern& pattern);

    /// From fields that follow each other to nodes that do.
    static Reordering interleaving(const Space& space, int fields);

    Csr<T> applied_to(const Csr<T>& A) const;
    /// For each new number the old one, and the other way round.
    IndexPointer old_rows() const { return old_rows_.pointer(); }
    IndexPointer new_rows() const { return new_rows_.pointer(); }
    std::size_t bytes() const { return old_rows_.bytes() + new_rows_.bytes(); }

private:
    explicit Reordering(IndexArray old_rows);

    IndexArray old_rows_, new_rows_;
};

/// The power of two that brings `size` near 1; 1 for a size that no factor would help.
KRYLITH_FUNCTION double normalising_factor(double size) {
    if (!(size > 0x1p-1000 && size < 0x1p1000)) return 1;
    int exponent = 0;
    std::frexp(size, &exponent);
    return std::ldexp(1.0, -exponent);
}

/// From T, a type in double precision, to single precision.
template <Scalar T>
struct Rounding {
    /// The power of two that keeps the entries well within the range of a float; mostly 1.
    static double factor_for(const DistributedCsr<T>& A);
    static DistributedCsr<Single<T>> entries(const DistributedCsr<T>& A, double factor);
    /// An orthonormal basis of the same space. Rotations about a distant origin are nearly
    /// translations, and would not survive rounding as they are.
    static MultiVector<Single<T>> basis(const View<const T>& vectors);
};

}  // namespace krylith::detail
