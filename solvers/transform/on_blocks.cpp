#include "solvers/transform/on_blocks.hpp"

#include <krylith/composite.hpp>

#include "formats/system_matrix.hpp"

namespace krylith::detail {
namespace {

template <Scalar T>
class OnBlocks final : public Composite<T> {
public:
    /// A rank without rows has no `inner`.
    OnBlocks(const Operator<T>& A, std::optional<Operator<T>> inner, std::string warning)
        : Composite<T>("on each rank's block", A.range(), A.range()),
          A_(A),
          inner_(std::move(inner)),
          warning_(std::move(warning)) {
        if (inner_) this->part("this rank's", *inner_);
    }

    std::vector<std::string> warnings() const override {
        return warning_.empty() ? std::vector<std::string>() : std::vector{warning_};
    }
    void prepare(Op op, Index columns) override { this->prepare_parts(op, columns); }
    void apply(const Product<T>& p) override {
        const auto own = [&] {
            if (inner_) inner_->apply(p.alpha, p.x, p.beta, p.y, p.op);
        };
        // An operator that lacks this product refuses it only on the ranks that have rows.
        p.op == Op::none ? own() : together(this->range(), own);
    }

private:
    void around_refresh(const std::function<void()>& refresh) override {
        // A block does not know what the whole matrix is derived from.
        A_.refresh();
        together(this->range(), refresh);
    }

    Operator<T> A_;
    std::optional<Operator<T>> inner_;
    std::string warning_;
};

}  // namespace

template <Scalar T>
Operator<T> on_each_block(const Operator<T>& A,
                          const std::function<Operator<T>(const Matrix<T>&)>& build,
                          const std::string& warning) {
    require_square("on_blocks", A.range(), A.domain());
    std::optional<Operator<T>> inner;
    together(A.range(), [&] {
        if (!build) refuse("on_blocks: the function is empty");
        if (A.rows() == 0) return;
        inner = build(SystemMatrix<T>::of(A).value().block());
        require_device("on_blocks", "the result", inner->device(), A.device());
        if (inner->range().distribution() || inner->rows() != A.rows() ||
            inner->cols() != A.rows()) {
            refuse("on_blocks: the result is ", inner->range().global_rows(), " x ",
                   inner->domain().global_rows(), "; expected an operator on the ", A.rows(),
                   " rows of the block");
        }
    });
    if (inner && !A.range().distribution()) return *inner;
    return Operator<T>(std::make_shared<OnBlocks<T>>(A, inner, warning));
}

template <Scalar T>
void announce_solve(const Operator<T>& A, const std::optional<Operator<T>>& preconditioner,
                    Index max_iterations, Index columns) {
    const auto matrix = SystemMatrix<T>::of(A);
    // A large preconditioner, such as multigrid, takes few iterations and most of their time.
    if (matrix && max_iterations >= products_for_tiles &&
        (!preconditioner || columns >= columns_for_tiles ||
         2 * preconditioner->stored_bytes() < matrix->block().stored_bytes()))
        storage_of(matrix->block()).expect_many_products();
}

#define KRYLITH_INSTANTIATE(T)                                                                 \
    template void announce_solve(const Operator<T>&, const std::optional<Operator<T>>&, Index, \
                                 Index);                                                       \
    template Operator<T> on_each_block(const Operator<T>&,                                     \
                                       const std::function<Operator<T>(const Matrix<T>&)>&,    \
                                       const std::string&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
