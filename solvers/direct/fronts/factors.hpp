#pragma once

#include <krylith/kernels/array.hpp>
#include <krylith/kernels/number.hpp>

#include "solvers/direct/factorizer.hpp"
#include "solvers/direct/fronts/assembly_tree.hpp"

namespace krylith::detail {

/// L D U on the host, where L and U have unit diagonals. U is stored as its transpose, so that both
/// `sides` have one shape and one code. Only a `general` matrix has the second.
template <Scalar T>
struct FrontalFactors {
    using N = kernels::Number<T>;

    FrontalFactors(AssemblyTree own, FactorForm form)
        : tree(std::move(own)),
          sides(form == FactorForm::general ? 2 : 1),
          is_hermitian(form == FactorForm::hermitian || form == FactorForm::definite) {}

    N* numbers_of(const Front& front, int side) const {
        return numbers.data() + side * tree.factor_numbers + front.factor_start;
    }
    int opposite(int side) const { return sides - 1 - side; }

    /// Computes them without pivoting, from compressed rows on the host. False if a pivot is zero
    /// or not finite.
    bool eliminate(IndexPointer offsets, IndexPointer columns, const N* values);
    /// The largest entry of any pivot's column of L times that pivot times its row of U.
    double largest_term() const;

    AssemblyTree tree;
    int sides;
    bool is_hermitian;
    kernels::Array<N> numbers{Device::host()};
    std::vector<N> pivots;
};

/// Solves with such factors. It keeps its work space.
template <Scalar T>
class FrontalSolves {
public:
    explicit FrontalSolves(const FrontalFactors<T>& factors);
    /// The arrays are column-major and on the host, and may be the same.
    void solve(const T* b, Index b_stride, T* x, Index x_stride, Index columns, bool transposed);

private:
    const FrontalFactors<T>& factors_;
    /// What a subtree or a front above them subtracts from later rows is gathered in rows of its
    /// own, after those of x, so that no two threads write to one. This is where each row of each
    /// border goes.
    std::vector<int> targets_;
    int length_;
    std::vector<kernels::Number<T>> work_;
};

}  // namespace krylith::detail
