#pragma once

#include "formats/system_matrix.hpp"
#include "solvers/direct/factorizer.hpp"

namespace krylith::detail {

/// What is known of the matrix whose equilibrated copy is factored. It follows each refresh.
struct FactorTask {
    const char* name;
    SparseDirectOptions options;
    /// Whether a singular matrix is refused at once, and not only by a product outside a solve.
    bool refuses_singular;
    FactorForm form = FactorForm::general;
};

/// The inverse of `copy`, which is `original` equilibrated.
template <Scalar T>
Operator<T> make_sparse_inverse(const SystemMatrix<T>& copy, const SystemMatrix<T>& original,
                                std::shared_ptr<const FactorTask> task);

}  // namespace krylith::detail
