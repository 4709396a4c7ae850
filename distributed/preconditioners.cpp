#include <krylith/mpi.hpp>

#include "device/build.hpp"
#include "solvers/precond/from_diagonal.hpp"
#include "solvers/precond/preconditioner.hpp"

namespace krylith {
namespace detail {
namespace {

template <Scalar T>
class OnBlocks final : public OperatorImpl<T> {
public:
    /// A rank without rows has no `inner`.
    OnBlocks(const Space& space, std::optional<Operator<T>> inner)
        : OperatorImpl<T>(space, space), inner_(std::move(inner)) {}

    void prepare(Op op, Index columns) override {
        if (inner_) inner_->prepare(op, columns);
    }
    void apply(const Product<T>& p) override {
        if (inner_) inner_->apply(p.alpha, p.x, p.beta, p.y, p.op);
    }
    bool replayable() const override { return !inner_ || inner_->impl().replayable(); }
    std::size_t stored_bytes() const override { return inner_ ? inner_->stored_bytes() : 0; }
    void refresh() override {
        together(this->range(), [&] {
            if (inner_) inner_->refresh();
        });
    }

private:
    std::optional<Operator<T>> inner_;
};

}  // namespace
}  // namespace detail

namespace mpi {

template <class T>
Operator<T> on_blocks(const Matrix<T>& A, const std::type_identity_t<BlockBuilder<T>>& build) {
    detail::require_square("on_blocks", A);
    std::optional<Operator<T>> inner;
    A.communicator().together([&] {
        if (!build) detail::refuse("on_blocks: the function is empty");
        if (A.rows() == 0) return;
        inner = build(A.block());
        detail::require_device("on_blocks", "the result", inner->device(), A.device());
        if (inner->range().spread() || inner->rows() != A.rows() || inner->cols() != A.rows()) {
            detail::refuse("on_blocks: the result is ", inner->range().global_rows(), " x ",
                           inner->domain().global_rows(), "; expected an operator on the ",
                           A.rows(), " rows of the block");
        }
    });
    if (inner && !A.range().spread()) return *inner;
    return Operator<T>(std::make_shared<detail::OnBlocks<T>>(A.range(), inner));
}

template <class T>
Operator<T> jacobi(const Matrix<T>& A) {
    detail::require_square("jacobi", A);
    return detail::make_jacobi<T>(A.diagonal(), [A] { return A.diagonal(); });
}

template <class T>
Operator<T> chebyshev(const Matrix<T>& A, const ChebyshevOptions& options) {
    // The one block of a single rank fuses each step into its product.
    if (!A.range().spread()) return krylith::chebyshev(A.block(), options);
    return detail::make_chebyshev<T>(
        A, [A] { return A.diagonal(); }, options);
}

#define KRYLITH_INSTANTIATE(T)                                                \
    template Operator<T> on_blocks(const Matrix<T>&, const BlockBuilder<T>&); \
    template Operator<T> jacobi(const Matrix<T>&);                            \
    template Operator<T> chebyshev(const Matrix<T>&, const ChebyshevOptions&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace mpi
}  // namespace krylith
