#pragma once

#include "formats/matrix_impl.hpp"
#include "vectors/blend.hpp"
#include "vectors/scratch.hpp"

namespace krylith::detail {

/// What preconditioners with work vectors share: alpha, beta, the transposes, and those vectors.
template <Scalar T>
class Preconditioner : public OperatorImpl<T> {
public:
    Preconditioner(const char* name, const Operator<T>& A, bool hermitian, Index work_sets)
        : OperatorImpl<T>(A.range(), A.domain()),
          hermitian(hermitian),
          name_(name),
          work_(A.range(), work_sets + 1) {}

    void prepare(Op op, Index columns) final {
        if (op != Op::none && !hermitian) refuse("apply: ", name_, " has no transposed product");
        if (op == Op::transpose && is_complex<T>)
            refuse("apply: ", name_, " has an adjoint product, but no transposed one");
        work_.reserve(columns);
        prepare_parts(columns);
    }
    void apply(const Product<T>& product) final {
        columns_ = product.x.cols();
        if (overwrites(product) && product.y.row_stride() == 1)
            return precondition(product.x, product.y);
        precondition(product.x, work_.get(columns_));
        Blending<T>::blend(product.alpha, work_.get(columns_), product.beta, product.y);
    }
    bool replayable() const override { return true; }

protected:
    /// y = M x. It may use y as a work vector.
    virtual void precondition(const View<const T>& x, const View<T>& y) = 0;
    virtual void prepare_parts(Index columns) = 0;

    View<T> work(Index set) { return work_.get(columns_, set + 1); }

    bool hermitian;

private:
    const char* name_;

    Scratch<T> work_;
    Index columns_ = 0;
};

/// Returns A.
template <class Square>
const Square& require_square(const char* call, const Square& A) {
    require_square(call, A.range(), A.domain());
    return A;
}

template <class... Parts>
[[noreturn]] void refuse_row(const char* call, const char* what, Index row, const Parts&... parts) {
    refuse(call, ": ", what, " row ", row, " (counted from 0) ", parts...);
}

}  // namespace krylith::detail
