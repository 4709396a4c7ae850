#pragma once

#include <krylith/config.hpp>

#include "formats/spread/row_matrix.hpp"

namespace krylith::detail {

/// Least squares with a matrix B by the factors of [D B; B^H 0], where B is equilibrated and the
/// diagonal D makes up for that, so that the problem stays the same (Bjorck, "Iterative refinement
/// of linear least squares solutions I", 1967). B may lack full rank.
template <Scalar T>
class AugmentedSystem {
public:
    /// `factors` is the config of the factorization.
    AugmentedSystem(SpreadCsr<T> B, const Config& factors);

    /// Whether many x minimise the residual.
    bool is_rank_deficient() const { return is_rank_deficient_; }
    const Operator<T>& factors() const { return factors_.value(); }
    std::size_t bytes() const;

    /// Refines an x that minimises |f - B x| until its steps are well below the `target` or shrink
    /// no more, and returns each column's last.
    std::vector<double> solve(const View<const T>& f, double target);
    /// Of the last solve: x, and f - B x. The second may overwrite f.
    void copy_solution(const View<T>& x);
    void copy_residual(const View<T>& residual);

private:
    View<T> upper(const View<T>& whole) const;
    View<T> lower(const View<T>& whole) const;
    /// Replaces the lower part of a vector by its part in B's null space.
    void keep_null_part(const View<T>& vector, int passes);

    Space range_, domain_, space_;
    /// The scalings of B, and what takes the upper unknowns to the residual.
    MultiVector<T> rows_, columns_, to_residual_;
    std::optional<Operator<T>> matrix_, factors_;
    bool is_rank_deficient_ = false;
    Scratch<T> work_;
    kernels::Array<double> boosts_;
};

}  // namespace krylith::detail
