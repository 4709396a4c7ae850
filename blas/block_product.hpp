#pragma once

#include <krylith/kernels/number.hpp>

// The one dense kernel of work that is shared among the host's threads. It is not the BLAS's, whose
// own threads would compete with ours.
namespace krylith::detail {

/// A recursive factorization does not cut so few columns in halves again.
inline constexpr int few_columns = 8;

/// Where it cuts more. The first part fills whole tiles of the product.
inline int middle_column(int first, int end) {
    return first + ((end - first) / 2 + few_columns - 1) / few_columns * few_columns;
}

template <Scalar T>
class BlockProduct {
public:
    using N = kernels::Number<T>;

    struct Operand {
        const N* data;
        Index row_stride, column_stride;
        bool is_conjugate = false;

        N operator()(Index i, Index j) const {
            return kernels::conj_if(is_conjugate, data[i * row_stride + j * column_stride]);
        }
    };

    int rows, columns, inner;
    /// One of A's strides is 1.
    Operand A, B;
    /// Null for the identity.
    const N* diagonal;
    N* C;
    Index stride;
    /// Then entries above C's diagonal may be left as they are.
    bool is_lower = false;

    /// C += A diagonal B, on the calling thread. It takes the widest registers that the processor
    /// has, up to so many bytes.
    void add(int widest = 64) const { update(1, widest); }
    void subtract(int widest = 64) const { update(-1, widest); }

private:
    void update(Real<T> sign, int widest) const;
};

}  // namespace krylith::detail
