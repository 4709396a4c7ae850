#pragma once

#include <vector>

#include <krylith/multivector.hpp>

namespace krylith::detail {

/// A dense matrix of some dozens or hundreds of rows on the host, by columns, in double precision.
/// `D` is `double` or its complex type.
template <Scalar D>
class SmallMatrix {
public:
    /// Filled with zeros.
    SmallMatrix(Index rows, Index cols) : rows_(rows), cols_(cols), elements_(rows * cols) {}

    Index rows() const { return rows_; }
    Index cols() const { return cols_; }
    D& operator()(Index i, Index j) { return elements_[i + j * rows_]; }
    const D& operator()(Index i, Index j) const { return elements_[i + j * rows_]; }
    std::span<D> elements() { return elements_; }
    std::span<const D> elements() const { return elements_; }
    bool is_finite() const;

    SmallMatrix columns(std::span<const Index> picked) const;
    /// With the other's columns after its own.
    SmallMatrix beside(const SmallMatrix& other) const;
    /// op(this) times the other.
    SmallMatrix times(const SmallMatrix& other, Op op = Op::none) const;

    /// Replaces a nearly Hermitian matrix by its eigenvectors, and returns the eigenvalues in
    /// rising order. All `ranks` get the same bits, whatever their processors.
    std::vector<double> diagonalise(const Space& ranks);
    /// From the Gram matrix of some vectors, the combinations of them that are orthonormal
    /// (Stathopoulos and Wu, "A block orthogonalization procedure with constant synchronization
    /// requirements", 2002). It leaves out those that shrink to `noise` in their squared length.
    struct Orthonormal;
    Orthonormal orthonormalising(const Space& ranks, double noise) const;

private:
    Index rows_, cols_;
    std::vector<D> elements_;
};

template <Scalar D>
struct SmallMatrix<D>::Orthonormal {
    SmallMatrix combinations;
    /// With each vector scaled to length one: the least squared length that was kept, and the least
    /// of all, which is negative if the inner product is not definite.
    double least_kept, least;
};

/// Products of tall column-major blocks of vectors with small matrices.
template <Scalar T>
class TallProducts {
public:
    using Small = SmallMatrix<Double<T>>;

    /// For small matrices of up to that many rows and columns.
    TallProducts(const Space& space, Index most)
        : space_(space), staged_(space.device(), most, most) {}

    /// U^H V, over all ranks. Waits.
    Small gram(const View<const T>& U, const View<const T>& V);
    /// V = U C + beta V
    void combine(const View<const T>& U, const Small& C, T beta, const View<T>& V);

private:
    Space space_;
    MultiVector<T> staged_;
};

}  // namespace krylith::detail
