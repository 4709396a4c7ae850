#include "solvers/auto/blocks.hpp"

#include <limits>
#include <numeric>

#include "formats/analysis/constraints.hpp"

namespace krylith::detail {
namespace {

/// The connected parts of a matrix without its constraints.
struct Bodies {
    Index rows = 0, count = 0;
    /// The parts of several rows that all sum to zero, so that a constant is a null vector.
    Index floating = 0;
    /// The rows whose sum is small, but has the other sign than their diagonal entry.
    Index short_of_zero = 0;
};

template <Scalar T>
Bodies bodies_of(const HostCsr<T>& A, const std::vector<bool>& is_constraint) {
    std::vector<Index> parents(A.rows);
    std::iota(parents.begin(), parents.end(), 0);
    const auto root_of = [&](Index row) {
        while (parents[row] != row) row = parents[row] = parents[parents[row]];
        return row;
    };
    Bodies bodies;
    std::vector<Index> held_rows;
    for (Index i = 0; i < A.rows; ++i) {
        if (is_constraint[i]) continue;
        std::complex<double> sum = 0, own = 0;
        double others = 0;
        for (Index k = A.row_offsets[i]; k < A.row_offsets[i + 1]; ++k) {
            const Index j = A.col_indices[k];
            const auto value = static_cast<std::complex<double>>(A.values[k]);
            if (is_constraint[j] || value == 0.0) continue;
            sum += value;
            if (j == i) own = value;
            if (j != i) others += std::abs(value);
            parents[root_of(j)] = root_of(i);
        }
        ++bodies.rows;
        const double rounding =
            std::fmax(4 * std::numeric_limits<Real<T>>::epsilon(), 4e-14) * others;
        if (others == 0 || std::abs(sum) > rounding) held_rows.push_back(i);
        if (std::abs(sum) > rounding && std::abs(sum) < 0.2 * std::abs(own) &&
            std::real(sum / own) < 0)
            ++bodies.short_of_zero;
    }
    std::vector<bool> is_held(A.rows);
    for (const Index row : held_rows) is_held[root_of(row)] = true;
    for (Index i = 0; i < A.rows; ++i) {
        if (is_constraint[i] || parents[i] != i) continue;
        ++bodies.count;
        if (!is_held[i]) ++bodies.floating;
    }
    return bodies;
}

}  // namespace

template <Scalar T>
std::string describe_blocks(const Matrix<T>& A, const Traits& traits) {
    if (!traits.is_square || traits.is_dense || traits.statistics.non_finite > 0) return "";
    const std::vector<bool> is_constraint =
        traits.is_like_saddle_point() && !traits.has_coupled_nodes()
            ? Constraints<T>::marks(A)
            : std::vector<bool>(traits.rows);
    const Bodies bodies = bodies_of(A.to_host(), is_constraint);
    const Index constraints = traits.rows - bodies.rows;
    std::string words;
    if (constraints > 0) {
        words += text("; ", constraints,
                      constraints == 1 ? " row is a constraint" : " rows are constraints");
        if (bodies.count == bodies.rows && traits.constraints() == constraints)
            words += ", and the others form a diagonal block, which can be eliminated exactly";
    }
    if (bodies.floating > 0)
        words += text("; ", bodies.floating, bodies.floating == 1 ? " block is" : " blocks are",
                      " singular", constraints > 0 ? " without the constraints" : "",
                      ", since a constant is a null vector");
    if ((traits.is_hermitian || traits.is_complex_symmetric) &&
        4 * bodies.short_of_zero > 3 * bodies.rows)
        words +=
            "; most rows sum to a little less than zero, as with waves, so the lowest modes may be "
            "negative";
    return words;
}

#define KRYLITH_INSTANTIATE(T) \
    template std::string describe_blocks(const Matrix<T>&, const Traits&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
