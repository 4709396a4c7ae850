#include "solvers/tree/traits.hpp"

#include <algorithm>
#include <limits>

#include "device/build.hpp"
#include "formats/assembled.hpp"
#include "solvers/precond/column_scaling.hpp"
#include "solvers/spread/on_blocks.hpp"
#include "solvers/tree/building.hpp"

namespace krylith::detail {
namespace {

/// The largest size for which most nodes' rows have one pattern.
int node_size_of(const Census& census, Index rows) {
    for (int size = Census::largest_node; size > 1; --size) {
        const Index followers = rows / size * (size - 1);
        if (rows % size == 0 && rows >= 8 * size &&
            census.repeats[size - 2] >= followers - followers / 10)
            return size;
    }
    return 1;
}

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

template <class T>
bool looks_hermitian(const Operator<T>& A) {
    MultiVector<T> probes(A.domain(), 2), images(A.domain(), 2), weights(A.domain());
    Algebra<T>::fill_randomly(probes);
    // A first product gives each row's size. With D their inverse roots, all rows of D A D count
    // alike, so that a few huge ones cannot hide what the others are.
    A.apply(probes, images);
    const Real<T> usual = norm(images, Norm::infinity)[0];
    Algebra<T>::weigh_rows(images, usual > 0 ? usual : 1, weights);
    multiply_elementwise(weights, probes, probes);
    A.apply(probes, images);
    const T gap =
        dot(probes.column(0), images.column(1))[0] - dot(images.column(0), probes.column(1))[0];
    multiply_elementwise(weights, images, images);
    const std::vector<Real<T>> sizes = norm(images);
    return std::abs(gap) <=
           100 * std::numeric_limits<Real<T>>::epsilon() * std::max(sizes[0], sizes[1]);
}

template <Scalar T>
Traits traits_of(const Operator<T>& A, const Inputs& inputs) {
    const std::optional<Matrix<T>> block = block_of(A);
    Traits traits{.rows = A.range().global_rows(),
                  .cols = A.domain().global_rows(),
                  .has_entries = block.has_value(),
                  .is_spread = A.range().spread() != nullptr};
    traits.is_square = traits.rows == traits.cols;
    if (traits.is_square) require_square("choosing a solver", A.range(), A.domain());
    traits.can_be_assembled = !block && can_be_assembled(A);
    if (!block) return traits;
    traits.entries = RowMatrix<T>::of(A).value().entries();
    if (!traits.is_square) {
        if (!traits.is_spread) traits.census = RowLook<T>(A).census();
        // Scaling changes which x is the shortest, and a wide matrix has many.
        traits.has_uneven_columns =
            !traits.is_spread && A.rows() > A.cols() && ColumnScaling<T>::spread(*block) > 16;
        return traits;
    }
    const RowLook<T> look(A);
    traits.census = look.census();
    traits.is_hermitian = look.is_hermitian();
    traits.is_dense = !traits.is_spread && block->format() == Format::dense;
    traits.unknowns_per_node = node_size_from(inputs, A.range());
    if (traits.unknowns_per_node == 1 && !traits.is_dense)
        traits.unknowns_per_node = node_size_of(traits.census, traits.rows);
    return traits;
}

#define KRYLITH_INSTANTIATE(T)                         \
    template bool looks_hermitian(const Operator<T>&); \
    template Traits traits_of(const Operator<T>&, const Inputs&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
