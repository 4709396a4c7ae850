#pragma once

#include "blas/small_matrix.hpp"
#include "solvers/spectrum/focus.hpp"

namespace krylith::detail {

/// The basis of LOBPCG: the Ritz vectors X, the last steps P, and new directions W, side by side.
/// All three are kept orthonormal in M's inner product, which is what makes the method robust
/// (Duersch, Shao, Yang and Gu, "A robust and efficient implementation of LOBPCG", 2018).
template <Scalar T>
class SearchSpace {
public:
    /// X has up to `width` columns, and all is orthogonal to the `constraints`.
    SearchSpace(const Pencil<T>& pencil, Focus<T>& focus, Index width,
                std::optional<MultiVector<T>> constraints);

    /// Of X, P and W together, and of X.
    Index size() const { return size_; }
    Index width() const { return std::ssize(values_); }
    Index constraint_count() const { return constraints_.cols(); }
    const std::vector<double>& ritz_values() const { return values_; }
    View<T> x() { return basis_.columns(0, width()); }
    View<T> images_of_x() { return images_.columns(0, width()); }
    View<T> masses_of_x() { return masses().columns(0, width()); }
    /// Three sets of columns for the caller, which `add` and `extract` overwrite.
    View<T> spare(Index set, Index count) { return spare_.columns(set * room_, count); }
    /// Where the next directions are to be written.
    View<T> next(Index count) { return basis_.columns(size_, count); }

    /// Takes those directions, and returns how many were independent. Empty if one is not finite.
    std::optional<Index> add(Index count);
    /// The Rayleigh-Ritz step: the most wanted vectors become X, and P gets the steps of those that
    /// were `active`. False if something is not finite.
    bool extract(std::span<const Index> active);
    /// Computes the products with X and P again, which rounding has worn.
    void renew();
    /// r = images - masses diag(values)
    void subtract(const View<const T>& images, const View<const T>& masses,
                  std::span<const double> values, const View<T>& r);
    /// Takes from a residual the forces that the constraints exert.
    void remove_reactions(const View<T>& r);

private:
    using Small = SmallMatrix<Double<T>>;

    MultiVector<T>& masses() { return pencil_.M ? masses_ : basis_; }
    /// Returns how many are left, and whether another pass is needed.
    std::pair<Index, bool> orthonormalise(Index count, bool is_first);
    std::vector<Index> most_wanted(const std::vector<double>& values) const;

    const Pencil<T>& pencil_;
    Focus<T>& focus_;
    Index room_, size_ = 0;
    std::vector<double> values_;
    MultiVector<T> basis_, images_, masses_, spare_;
    MultiVector<T> constraints_, masses_of_constraints_;
    TallProducts<T> products_;
};

}  // namespace krylith::detail
