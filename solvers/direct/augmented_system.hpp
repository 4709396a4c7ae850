#pragma once

#include <krylith/config.hpp>

#include "formats/system_matrix.hpp"

namespace krylith::detail {

/// Least squares with a matrix B by the factors of [D B; B^H 0], where B is equilibrated and the
/// diagonal D makes up for that, so that the problem stays the same (Bjorck, "Iterative refinement
/// of linear least squares solutions I", 1967). B may lack full rank.
template <Scalar T>
class AugmentedSystem {
public:
    enum class Watched { solution, image };

    /// `factors` is the config of the factorization. One that `is_wary` also takes for a null
    /// vector what the rounding of the heaviest rows could make of one.
    AugmentedSystem(DistributedCsr<T> B, const Config& factors, bool is_wary);

    /// Whether many x minimise the residual.
    bool is_rank_deficient() const { return is_rank_deficient_; }
    /// How much heavier some rows of B are than others.
    double unevenness() const { return unevenness_; }
    const Operator<T>& factors() const { return factors_.value(); }
    std::size_t bytes() const;

    /// Refines an x that minimises |f - B x| until its steps are well below the `target` or shrink
    /// no more, and returns each column's last. They are those of x, or of its image B x.
    std::vector<double> solve(const View<const T>& f, const std::optional<View<const T>>& guess,
                              double target, Watched watched);
    /// Of the last solve: x less the guess, and f - B x. The second may overwrite f.
    void copy_solution(const View<T>& x);
    void copy_residual(const View<T>& residual);

private:
    View<T> upper(const View<T>& whole) const;
    View<T> lower(const View<T>& whole) const;
    /// Replaces the lower part of a vector by its part in B's null space.
    void keep_null_part(const View<T>& vector, int passes);

    Space range_, domain_, space_;
    /// The scalings of B, and what takes the upper unknowns to the residual.
    MultiVector<T> rows_, columns_, inverse_columns_, to_residual_;
    /// The factors have this much below the zero block, which lifts null vectors clear of rounding.
    Real<T> null_shift_ = 0;
    std::optional<Operator<T>> matrix_, factors_;
    bool is_rank_deficient_ = false;
    double unevenness_ = 1;
    Scratch<T> work_;
    kernels::Array<double> boosts_;
};

}  // namespace krylith::detail
