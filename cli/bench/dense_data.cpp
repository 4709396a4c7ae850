#include "cli/bench/dense_data.hpp"

#include <limits>

#include "bench/parallel.hpp"
#include "cli/bench/dense_vendor.hpp"
#include "cli/patterns.hpp"
#include "cli/settings.hpp"

namespace krylith::cli {
namespace {

/// Calls `task(first, last)` for runs of `length` in [0, count), on all cores.
void in_runs(Index count, Index length, const std::function<void(Index, Index)>& task) {
    parallel_chunks((count + length - 1) / length * parallel_chunk,
                    [&](Index start, Index /*end*/) {
                        const Index first = start / parallel_chunk * length;
                        task(first, std::min(count, first + length));
                    });
}

}  // namespace

template <Scalar T>
HostDense<T>::HostDense(Index rows, Index cols, bool pinned) : rows_(rows), cols_(cols) {
    if constexpr (with_cuda) {
        if (pinned) memory_ = allocate_pinned(bytes());
    }
    if (!memory_)
        memory_ = {::operator new(bytes()), [](void* memory) { ::operator delete(memory); }};
}

template <Scalar T>
void HostDense<T>::fill(Shape shape, Index seed) const {
    in_runs(cols_, 16, [&](Index first, Index last) {
        for (Index j = first; j < last; ++j) {
            for (Index i = 0; i < rows_; ++i) {
                const bool mirrored = shape != Shape::general && i < j;
                const Index place = mirrored ? j + i * rows_ : i + j * rows_;
                T& element = data()[i + j * rows_];
                element = static_cast<Real<T>>(hash(seed, place) - 0.5);
                if constexpr (is_complex<T>)
                    element.imag(
                        static_cast<Real<T>>((hash(~seed, place) - 0.5) *
                                             (mirrored && shape == Shape::definite ? -1 : 1)));
            }
            if (shape == Shape::definite) data()[j + j * rows_] = static_cast<Real<T>>(rows_);
        }
    });
}

template <Scalar T>
void HostDense<T>::fill_with_nan() const {
    in_runs(cols_, 16, [&](Index first, Index last) {
        std::fill(data() + first * rows_, data() + last * rows_,
                  T(std::numeric_limits<Real<T>>::quiet_NaN()));
    });
}

template <Scalar T>
auto HostDense<T>::times(const Vector& x, Shape part) const -> Vector {
    using Exact = std::conditional_t<is_complex<T>, std::complex<double>, double>;
    Vector y(rows_);
    in_runs(rows_, 512, [&](Index first, Index last) {
        if (part == Shape::lower_adjoint) {
            for (Index j = first; j < last; ++j) {
                for (Index i = j; i < rows_; ++i)
                    y[j] += std::conj(Exact(data()[i + j * rows_]) * std::conj(x[i]));
            }
            return;
        }
        for (Index j = 0; j < cols_; ++j) {
            const Index top = part == Shape::lower        ? j
                              : part == Shape::unit_lower ? j + 1
                                                          : 0,
                        end = part == Shape::upper ? j + 1 : rows_;
            for (Index i = std::max(first, top); i < std::min(last, end); ++i)
                y[i] += Exact(data()[i + j * rows_]) * x[j];
        }
        for (Index i = first; i < last && part == Shape::unit_lower; ++i) y[i] += x[i];
    });
    return y;
}

template <Scalar T>
auto HostDense<T>::probe() const -> Vector {
    Vector x(cols_);
    for (Index k = 0; k < cols_; ++k) x[k] = hash(-1, k) - 0.5;
    return x;
}

template <Scalar T>
bool HostDense<T>::agree(const Vector& a, const Vector& b, double roundings) {
    double gap = 0, size = 0;
    for (std::size_t k = 0; k < a.size(); ++k) {
        gap += std::norm(a[k] - b[k]);
        size += std::norm(a[k]);
    }
    return std::sqrt(gap) <=
           10 * roundings * std::numeric_limits<Real<T>>::epsilon() * std::sqrt(size);
}

#define KRYLITH_INSTANTIATE(T) template class HostDense<T>;
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::cli
