#include "bench/reference.hpp"

#include <limits>

#include <krylith/eigen/convert.hpp>

#include "bench/parallel.hpp"

namespace krylith::bench {
namespace {

/// One element of a reference product.
template <Scalar T>
class Accumulator {
public:
    void add(T a, bool conjugate, T x) {
        const Exact term = Exact(conjugate ? Eigen::numext::conj(a) : a) * Exact(x);
        sum_ += term;
        size_ += std::abs(std::real(term)) + std::abs(std::imag(term));
        ++terms_;
    }
    void store(Reference<T>& reference, Index k) const {
        using Limits = std::numeric_limits<Real<T>>;
        reference.y(k) = static_cast<T>(sum_);
        reference.weights(k) = static_cast<Real<T>>(
            1 / (2 * (terms_ + 4) * Limits::epsilon() * size_ + 8 * Limits::min()));
    }

private:
    using Exact = std::conditional_t<is_complex<T>, std::complex<double>, double>;
    Exact sum_{};
    double size_ = 0, terms_ = 0;
};

template <Scalar T>
Reference<T> multiply_rows(const HostMatrix<T>& A, bool conjugate, const HostBlock<T>& x) {
    Reference<T> reference{HostBlock<T>(A.rows(), x.cols()), HostBlock<T>(A.rows(), x.cols())};
    parallel_for(reference.y.size(), [&](Index k) {
        Accumulator<T> sum;
        for (typename HostMatrix<T>::InnerIterator entry(A, k % A.rows()); entry; ++entry) {
            sum.add(entry.value(), conjugate, x(entry.col(), k / A.rows()));
        }
        sum.store(reference, k);
    });
    return reference;
}

}  // namespace

template <Scalar T>
Reference<T> reference_product(const HostMatrix<T>& A, Op op, const HostBlock<T>& x) {
    if (op == Op::none) return multiply_rows(A, false, x);
    return multiply_rows<T>(A.transpose(), op == Op::adjoint, x);
}

template <Scalar T>
Reference<T> reference_product(const HostBlock<T>& A, Op op, const HostBlock<T>& x) {
    const Index rows = op == Op::none ? A.rows() : A.cols();
    Reference<T> reference{HostBlock<T>(rows, x.cols()), HostBlock<T>(rows, x.cols())};
    // Down the columns of A, in either case.
    parallel_chunks(reference.y.size(), [&](Index first, Index last) {
        std::vector<Accumulator<T>> sums(last - first);
        for (Index k = first; k < last;) {
            const Index i = k % rows, j = k / rows,
                        count = op == Op::none ? std::min(last - k, rows - i) : 1;
            for (Index term = 0; term < x.rows(); ++term) {
                const T* a = op == Op::none ? &A(i, term) : &A(term, i);
                for (Index n = 0; n < count; ++n)
                    sums[k - first + n].add(a[n], op == Op::adjoint, x(term, j));
            }
            k += count;
        }
        for (Index k = first; k < last; ++k) sums[k - first].store(reference, k);
    });
    return reference;
}

#define KRYLITH_INSTANTIATE(T)                                                              \
    template Reference<T> reference_product(const HostMatrix<T>&, Op, const HostBlock<T>&); \
    template Reference<T> reference_product(const HostBlock<T>&, Op, const HostBlock<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::bench
