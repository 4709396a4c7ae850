// A namespace of its own keeps this Eigen apart from the user's, which may be another release, or
// be built for other vector instructions.
#define Eigen krylith_eigen
#include <Eigen/OrderingMethods>

#include "formats/analysis/fill.hpp"

namespace krylith::detail {

// Amestoy, Davis and Duff, "An approximate minimum degree ordering algorithm", 1996.
std::vector<int> minimum_degree_order(const Neighbours& graph) {
    // Eigen's takes a row without a diagonal entry for a dense one.
    Eigen::SparseMatrix<float> pattern(graph.order(), graph.order());
    pattern.resizeNonZeros(std::ssize(graph.columns) + graph.order());
    int* next = pattern.innerIndexPtr();
    for (int row = 0; row < graph.order(); ++row) {
        const auto first = graph.columns.begin() + graph.offsets[row],
                   end = graph.columns.begin() + graph.offsets[row + 1];
        next = std::merge(first, end, &row, &row + 1, next);
        pattern.outerIndexPtr()[row + 1] = graph.offsets[row + 1] + row + 1;
    }
    pattern.coeffs().setOnes();
    Eigen::PermutationMatrix<Eigen::Dynamic, Eigen::Dynamic, int> order;
    Eigen::AMDOrdering<int>()(pattern.selfadjointView<Eigen::Lower>(), order);
    return {order.indices().begin(), order.indices().end()};
}

}  // namespace krylith::detail
