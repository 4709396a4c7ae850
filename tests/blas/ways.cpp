#include "tests/blas/ways.hpp"

namespace krylith::test {
namespace {

constexpr double frame_mark = 77;

double one_norm(const Dense& A) {
    double largest = 0;
    for (Index j = 0; j < A.cols(); ++j) largest = std::max(largest, A.col(j).cwiseAbs().sum());
    return A.allFinite() ? largest : infinity;
}

template <class Whole>
auto block_of(Whole whole, bool row_major) {
    const auto block = whole.block(2, 1, whole.rows() - 3, whole.cols() - 2);
    return row_major ? block.transposed() : block;
}

}  // namespace

std::size_t cap_needed(const std::string& message) {
    const std::string before = "bytes; expected at least ";
    const std::size_t place = message.find(before);
    return place == std::string::npos ? 0 : std::stoull(message.substr(place + before.size()));
}

void Way::run(const std::function<void()>& on_views,
              const std::function<void(const tiled::Context&)>& on_arrays) {
    if (!config) return on_views();
    const auto run_with = [&](std::size_t cap) {
        for (tiled::Worker& worker : config->devices) worker.cap_bytes = cap;
        on_arrays(contexts.try_emplace(cap, *config).first->second);
    };
    try {
        run_with(spare_bytes ? 1 : 0);
    } catch (const Error& error) {
        if (!spare_bytes || cap_needed(error.what()) == 0) throw;
        run_with(cap_needed(error.what()) + *spare_bytes);
    }
}

std::vector<Way> ways_on(const Device& device) {
    const Device host = Device::host();
    return {{"views", device},
            {"row-major views", device, true},
            {"arrays", host, false, tiled::Config{{{device}}}},
            {"row-major arrays, least cap", host, true, tiled::Config{{{device}}, 4}, 0},
            {"arrays, small cap", host, false, tiled::Config{{{device}}, 3}, 2500},
            {"arrays, three lanes", host, false,
             tiled::Config{{{device}, {Device::host()}, {device}}, 5}, 900}};
}

template <Scalar T>
Framed<T>::Framed(const Way& way, const Dense& values)
    : whole_(way.home, (way.row_major ? values.cols() : values.rows()) + 3,
             (way.row_major ? values.rows() : values.cols()) + 2),
      view(block_of(whole_.view(), way.row_major)) {
    fill(whole_, frame_mark);
    copy(put<T>(way.home, values), view);
}

template <Scalar T>
Dense Framed<T>::result() const {
    MultiVector<T> frame = clone(whole_);
    fill(block_of(frame.view(), false), frame_mark);
    CHECK(distance(get(frame), Dense::Constant(frame.rows(), frame.cols(), frame_mark)) == 0);
    return get(view);
}

template class Framed<float>;
template class Framed<double>;
template class Framed<std::complex<float>>;
template class Framed<std::complex<double>>;

Dense oriented(const Dense& A, Op op) {
    return op == Op::none ? A : op == Op::transpose ? Dense(A.transpose()) : Dense(A.adjoint());
}

Dense times(const Dense& A, const Dense& B) { return A.lazyProduct(B); }

Dense magnitudes(const Dense& A) { return A.cwiseAbs().cast<Complex>(); }

Dense triangle(const Dense& A, Uplo uplo, Complex other) {
    return Dense::NullaryExpr(A.rows(), A.cols(), [&](Index i, Index j) {
        return i == j || (i > j) == (uplo == Uplo::lower) ? A(i, j) : other;
    });
}

Dense mirrored(const Dense& A, Uplo uplo, bool hermitian) {
    const Dense stored = triangle(A, uplo, 0);
    Dense whole = stored + oriented(stored, hermitian ? Op::adjoint : Op::transpose);
    whole.diagonal() /= 2;
    return whole;
}

double test_ratio(const Dense& result, const Dense& expected, const Dense& sizes, double epsilon) {
    if (!std::isfinite(distance(result, expected))) return infinity;
    double largest = 0;
    for (Index k = 0; k < result.size(); ++k) {
        if (result(k) != expected(k))
            largest =
                std::max(largest, std::abs(result(k) - expected(k)) / (epsilon * sizes(k).real()));
    }
    return largest;
}

double product_ratio(const Dense& C, Complex alpha, const Dense& A, const Dense& B, Complex beta,
                     const Dense& C0, double epsilon) {
    return test_ratio(
        C, alpha * times(A, B) + beta * C0,
        std::abs(alpha) * times(magnitudes(A), magnitudes(B)) + std::abs(beta) * magnitudes(C0),
        epsilon);
}

double residual_ratio(const Dense& A, const Dense& X, const Dense& B, double epsilon) {
    const double residual = one_norm(B - times(A, X));
    if (residual == 0 || residual == infinity) return residual;
    return residual / (static_cast<double>(std::max(A.rows(), X.rows())) * one_norm(A) *
                       one_norm(X) * epsilon);
}

}  // namespace krylith::test
