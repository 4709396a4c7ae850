#include "solvers/auto/traits.hpp"

#include "formats/analysis/analyser.hpp"
#include "formats/sparse/assembled.hpp"
#include "solvers/config/building.hpp"
#include "solvers/precond/builders.hpp"

namespace krylith::detail {
namespace {

/// Zeros that were dropped can hide the nodes from the pattern, but not from these inputs.
int node_size_from(const Inputs& inputs, const Space& space) {
    const Index rows = space.global_rows();
    const Index modes = shape_of_vectors(inputs, "near_null_space", space).second;
    const auto [points, dimensions] = shape_of_vectors(inputs, "coordinates", space);
    if (dimensions > 1 && points * dimensions == rows && !inputs.has("gradient"))
        return static_cast<int>(dimensions);
    return modes == 6 && rows % 3 == 0 ? 3 : 1;
}

}  // namespace

template <Scalar T>
Traits traits_of(const Operator<T>& A, const Inputs& inputs) {
    const auto matrix = SystemMatrix<T>::of(A);
    Traits traits{.rows = A.range().global_rows(),
                  .cols = A.domain().global_rows(),
                  .has_entries = matrix.has_value(),
                  .is_distributed = A.range().distribution() != nullptr};
    traits.is_square = traits.rows == traits.cols;
    if (traits.is_square) require_square("choosing a solver", A.range(), A.domain());
    traits.can_be_assembled = !matrix && can_be_assembled(A);
    if (!matrix) return traits;
    traits.entries = matrix->entries();
    if (!traits.is_square) {
        if (!traits.is_distributed) traits.statistics = matrix->properties().rows;
        // Scaling changes which x is the shortest, and a wide matrix has many.
        traits.has_uneven_columns = !traits.is_distributed && A.rows() > A.cols() &&
                                    ColumnScaling<T>::spread(matrix->block()) > 16;
        return traits;
    }
    const Properties properties = matrix->properties();
    traits.statistics = properties.rows;
    traits.is_hermitian = properties.is_hermitian;
    traits.is_dense = matrix->is_dense();
    traits.unknowns_per_node = node_size_from(inputs, A.range());
    if (traits.unknowns_per_node == 1 && !traits.is_dense)
        traits.unknowns_per_node = node_size_of(properties.rows, traits.rows);
    return traits;
}

#define KRYLITH_INSTANTIATE(T) template Traits traits_of(const Operator<T>&, const Inputs&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
