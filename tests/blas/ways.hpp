#pragma once

#include <map>

#include "tests/support/oracle.hpp"

// The routines on device views and those on host arrays take the same tests.
namespace krylith::test {

inline const std::vector<Side> sides{Side::left, Side::right};
inline const std::vector<Uplo> uplos{Uplo::lower, Uplo::upper};
inline const std::vector<Diag> diags{Diag::non_unit, Diag::unit};

/// One way to call a routine.
class Way {
public:
    std::string name;
    /// Where the operands lie.
    Device home;
    bool row_major = false;
    /// For host arrays.
    std::optional<tiled::Config> config{};
    /// Each cap is the least that the routine accepts, and this much more.
    std::optional<std::size_t> spare_bytes{};

    void run(const std::function<void()>& on_views,
             const std::function<void(const tiled::Context&)>& on_arrays);

    std::map<std::size_t, tiled::Context> contexts{};
};

#define RUN(way, routine, ...)                     \
    (way).run([&] { blas::routine(__VA_ARGS__); }, \
              [&](const auto& context) { tiled::routine(context, __VA_ARGS__); })

std::vector<Way> ways_on(const Device& device);
/// The bytes that a refusal asks for.
std::size_t cap_needed(const std::string& message);

/// A block inside a larger matrix, which shows any write that misses it.
template <Scalar T>
class Framed {
public:
    Framed(const Way& way, const Dense& values);
    /// The block's values; checks the frame too.
    Dense result() const;

private:
    MultiVector<T> whole_;

public:
    View<T> view;
};

Dense oriented(const Dense& A, Op op);
Dense times(const Dense& A, const Dense& B);
Dense magnitudes(const Dense& A);
/// A on and to one side of its diagonal, and `other` beyond.
Dense triangle(const Dense& A, Uplo uplo, Complex other);
/// The matrix that one triangle of A stands for.
Dense mirrored(const Dense& A, Uplo uplo, bool hermitian);

/// The test ratio of the reference BLAS: the largest error over epsilon times `sizes`, the sum of
/// the terms' magnitudes. It passes below 16.
double test_ratio(const Dense& result, const Dense& expected, const Dense& sizes, double epsilon);
/// Of C = alpha A B + beta C0.
double product_ratio(const Dense& C, Complex alpha, const Dense& A, const Dense& B, Complex beta,
                     const Dense& C0, double epsilon);
/// LAPACK's: |B - A X| / (n |A| |X| epsilon) in the 1-norm. It passes below 30.
double residual_ratio(const Dense& A, const Dense& X, const Dense& B, double epsilon);

}  // namespace krylith::test
