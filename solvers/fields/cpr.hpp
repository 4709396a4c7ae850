#pragma once

#include "formats/system_matrix.hpp"

namespace krylith::detail {

template <Scalar T>
struct CprStages {
    using Builder = std::function<Operator<T>(const SystemMatrix<T>& A)>;
    /// The first gets the matrix of one field, and the second that of all.
    Builder pressure, smoother;
};

/// For nodes of `size` consecutive rows, with the pressure at the place `field`.
template <Scalar T>
Operator<T> make_cpr(const SystemMatrix<T>& A, int size, int field, const CprStages<T>& stages);

}  // namespace krylith::detail
