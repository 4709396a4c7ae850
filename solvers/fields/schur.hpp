#pragma once

#include "solvers/fields/builders.hpp"

namespace krylith::detail {

/// The blocks of [F G; B C].
template <Scalar T>
struct SaddleBlocks {
    SystemMatrix<T> F, G, B, C;
    /// Whether G is like -B^H, and C like F in sign.
    bool has_turned_signs;
};

/// What a split has in place of the Schur complement C - B F^-1 G.
template <Scalar T>
struct SchurStandIn {
    SplitOptions::Schur kind;
    /// F, or F with the constraints added, and the G that goes with it.
    SystemMatrix<T> primal;
    Operator<T> coupling;
    Operator<T> inverse;
    /// A matrix with the stand-in's sign and size.
    SystemMatrix<T> signed_like;

    using Inverter = std::function<Operator<T>(const SystemMatrix<T>& S, bool is_like_mass)>;
    static SchurStandIn of(const SaddleBlocks<T>& A, SplitOptions::Schur asked,
                           const std::optional<SystemMatrix<T>>& mass, const Inverter& inverse_of);
};

/// 1 unless most of the diagonal is negative.
template <Scalar T>
T sign_of(const SystemMatrix<T>& A) {
    const RowStatistics rows = A.properties().rows;
    return rows.negative > rows.positive ? -1 : 1;
}

}  // namespace krylith::detail
