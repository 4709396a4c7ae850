#include <krylith/algebra.hpp>
#include <krylith/kernels.hpp>
#include <krylith/preconditioners.hpp>

#include "device/total.hpp"
#include "solvers/precond/entries.hpp"
#include "solvers/transform/transformed.hpp"
#include "vectors/elementwise.hpp"

namespace krylith {
namespace detail {

using namespace kernels;

namespace {

constexpr int max_block_size = 32;

/// Row i of its block is `rows(i, 0)`, `rows(i, 1)`, and so on.
template <class T>
struct Blocks {
    Elements<T> rows;
    Index order;
    int block_size;

    KRYLITH_FUNCTION int size_at(Index first) const {
        return static_cast<int>(order - first < block_size ? order - first : block_size);
    }
};

template <class T>
struct Extract : Blocks<T> {
    CsrView<T> A;
    KRYLITH_FUNCTION void operator()(Index i, Index c) const {
        this->rows(i, c) = A.at(i, i - i % this->block_size + c);
    }
};

/// Gauss-Jordan elimination in place, with partial pivoting.
template <class T>
struct InvertBlock : Blocks<T> {
    KRYLITH_FUNCTION static void exchange(Number<T>& a, Number<T>& b) {
        const Number<T> kept = a;
        a = b;
        b = kept;
    }

    KRYLITH_FUNCTION FirstFound operator()(Index block) const {
        const Index first = block * this->block_size;
        const int size = this->size_at(first);
        const auto a = [&](int r, int c) -> Number<T>& { return this->rows(first + r, c); };
        int pivots[max_block_size];
        for (int k = 0; k < size; ++k) {
            int pivot = k;
            for (int r = k + 1; r < size; ++r)
                pivot = magnitude(a(r, k)) > magnitude(a(pivot, k)) ? r : pivot;
            pivots[k] = pivot;
            for (int c = 0; c < size; ++c) exchange(a(k, c), a(pivot, c));
            const Number<T> inverse = Number<T>(1) / a(k, k);
            if (!is_finite(inverse) || !is_finite(a(k, k))) return FirstFound::at(first + k, true);
            a(k, k) = 1;
            for (int c = 0; c < size; ++c) a(k, c) = a(k, c) * inverse;
            for (int r = 0; r < size; ++r) {
                if (r == k) continue;
                const Number<T> factor = a(r, k);
                a(r, k) = 0;
                for (int c = 0; c < size; ++c) a(r, c) -= factor * a(k, c);
            }
        }
        for (int k = size - 1; k >= 0; --k) {
            for (int r = 0; r < size; ++r) exchange(a(r, k), a(r, pivots[k]));
        }
        return {};
    }
};

template <class T>
struct MultiplyBlocks : Blocks<T> {
    Blend<T> blend;
    Op op;
    Elements<const T> x;
    Elements<T> y;

    KRYLITH_FUNCTION bool begin(Index /*j*/) { return blend.load(); }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        const Index r = i % this->block_size, first = i - r;
        const int size = this->size_at(first);
        Number<T> sum = 0;
        for (int c = 0; c < size; ++c) {
            const Number<T> entry = op == Op::none ? this->rows(i, c) : this->rows(first + c, r);
            sum += conj_if(op == Op::adjoint, entry) * x(first + c, j);
        }
        blend.store(sum, y(i, j));
    }
};

template <Scalar T>
class BlockJacobi final : public OperatorImpl<T> {
public:
    BlockJacobi(const SystemMatrix<T>& A, int block_size)
        : OperatorImpl<T>(A.device(), A.rows(), A.cols()),
          A_(A.block()),
          block_size_(block_size),
          inverses_(invert()) {}

    void apply(const Product<T>& product) override {
        for_each_across(this->device(), A_.rows(), product.x.cols(),
                        MultiplyBlocks<T>{{inverses_, A_.rows(), block_size_},
                                          Blend<T>(product),
                                          product.op,
                                          product.x,
                                          product.y});
    }
    bool replayable() const override { return true; }
    std::string describe() const override {
        return text("block-jacobi with blocks of ", block_size_);
    }
    std::size_t stored_bytes() const override {
        return static_cast<std::size_t>(inverses_.pitch() * block_size_) * sizeof(T);
    }
    void refresh() override { copy(invert(), inverses_); }

private:
    MultiVector<T> invert() const {
        MultiVector<T> rows(A_.device(), A_.rows(), block_size_);
        const Blocks<T> blocks{rows, A_.rows(), block_size_};
        const Csr<T> csr = storage_of(A_).csr();
        for_each(A_.range(), block_size_, Extract<T>{blocks, CsrView<T>(csr)});
        const FirstFound bad =
            total(A_.device(), ceil_div(A_.rows(), block_size_), InvertBlock<T>{blocks});
        if (bad.found()) {
            refuse_row("block_jacobi", "the pivot of", bad.position(),
                       "is zero, missing or not finite; try another block size, ",
                       "or MINRES or GMRES without a preconditioner");
        }
        return rows;
    }

    Matrix<T> A_;
    int block_size_;
    MultiVector<T> inverses_;
};

}  // namespace
}  // namespace detail

template <class T>
Operator<T> block_jacobi(const Matrix<T>& A, int block_size) {
    if (block_size < 0 || block_size > detail::max_block_size) {
        detail::refuse("block_jacobi: block_size is ", block_size, "; expected 1 to ",
                       detail::max_block_size);
    }
    if (block_size == 0) block_size = A.block_size() > 1 ? A.block_size() : 4;
    return detail::set_up<detail::BlockJacobi<T>, T>(detail::require_square("block_jacobi", A),
                                                     {.regularize = true}, block_size);
}

#define KRYLITH_INSTANTIATE(T) template Operator<T> block_jacobi(const Matrix<T>&, int);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith
