#pragma once

#include <krylith/derived.hpp>

#include "formats/system_matrix.hpp"

namespace krylith::detail {

template <Scalar T>
class Derived {
public:
    using Rows = SystemMatrix<T>;

    // Those of <krylith/derived.hpp> without their checks, for matrices that may be distributed.
    // The lists of `submatrix` hold global numbers, and each rank names only rows of its own.
    static Rows submatrix(const Rows& A, std::span<const Index> rows, std::span<const Index> cols);
    static Rows product(const Rows& A, const Rows& B);
    static Rows sum(T alpha, const Rows& A, T beta, const Rows& B);
    static Rows adjoint(const Rows& A);
    static Rows diagonal(const Rows& A, bool inverts);

    /// The diagonal of A B, as a matrix.
    static Rows diagonal_of_product(const Rows& A, const Rows& B);
    /// A with only those of its own rows, and no entry in the others.
    static Rows with_rows(const Rows& A, std::span<const Index> rows);

    static DistributedCsr<T> on_diagonal(const Space& space, const View<const T>& values) {
        return {on_diagonal(values), Overlap(space), Overlap(space)};
    }
    /// One column of values as a diagonal matrix, with an entry in every row.
    static Csr<T> on_diagonal(const View<const T>& values);
    static Csr<T> adjoint_of(const Csr<T>& A);
};

}  // namespace krylith::detail
