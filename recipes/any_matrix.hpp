#pragma once

#include "recipes/names.hpp"

namespace krylith::recipes {

template <class M>
concept SpreadRows = requires(M A) {
    A.halo_size();
};

/// What choosing and building a solver needs of a `Matrix` or an `mpi::Matrix`, without MPI.
template <Scalar T>
struct AnyMatrix {
    using Builder = std::function<Operator<T>(const Matrix<T>&)>;

    AnyMatrix(const Matrix<T>& A)
        : AnyMatrix(A, A, [A](const Builder& build) { return build(A); }) {}
    template <SpreadRows Spread>
    AnyMatrix(const Spread& A)
        : AnyMatrix(A, A.block(), [A](const Builder& build) { return on_blocks(A, build); }) {}

    bool is_spread() const { return whole.range().spread() != nullptr; }
    Index global_rows() const { return whole.range().global_rows(); }
    Index global_cols() const { return whole.domain().global_rows(); }

    Operator<T> whole;
    /// This rank's rows in its own columns; in one process, the whole.
    Matrix<T> block;
    std::function<Operator<T>(const Builder&)> blockwise;
    std::function<Operator<T>()> global_jacobi;
    std::function<Operator<T>(const ChebyshevOptions&)> global_chebyshev;

private:
    template <class Whole>
    AnyMatrix(const Whole& A, Matrix<T> own, std::function<Operator<T>(const Builder&)> on_own)
        : whole(A),
          block(std::move(own)),
          blockwise(std::move(on_own)),
          global_jacobi([A] { return jacobi(A); }),
          global_chebyshev([A](const ChebyshevOptions& options) { return chebyshev(A, options); }) {
    }
};

/// Jacobi and Chebyshev act globally, and any other on each rank's block.
template <Scalar T>
Described<T> preconditioner_named(const std::string& name, const AnyMatrix<T>& A,
                                  const PreconditionerOptions& options,
                                  const std::optional<View<const T>>& near_null) {
    if (name == "jacobi") return {A.global_jacobi()};
    if (name == "chebyshev") return {A.global_chebyshev(options.chebyshev)};
    std::function<std::string()> describe;
    const Operator<T> op = A.blockwise([&](const Matrix<T>& block) {
        Described<T> made = preconditioner_named<T>(name, block, options, near_null);
        describe = std::move(made.describe);
        return made.op;
    });
    return {op, describe};
}

}  // namespace krylith::recipes
