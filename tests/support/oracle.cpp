#include "tests/support/oracle.hpp"

#include <Eigen/QR>

namespace krylith::test {

using Entries = std::vector<Eigen::Triplet<Complex>>;

Dense dense(const Rows& rows) {
    Dense matrix(rows.size(), rows.front().size());
    for (Index i = 0; i < matrix.rows(); ++i) {
        for (Index j = 0; j < matrix.cols(); ++j) matrix(i, j) = rows[i][j];
    }
    return matrix;
}

Dense column(const std::vector<Complex>& values) { return dense({values}).transpose(); }

Sparse sparse(const Dense& matrix) { return matrix.sparseView(0, 0); }

Sparse sparse(Index rows, Index cols, const Entries& entries) {
    Sparse matrix(rows, cols);
    matrix.setFromTriplets(entries.begin(), entries.end());
    return matrix;
}

Sparse tridiagonal(Index order, Complex below, Complex on, Complex above) {
    Entries entries;
    for (int i = 0; i < order; ++i) {
        if (i > 0) entries.emplace_back(i, i - 1, below);
        entries.emplace_back(i, i, on);
        if (i + 1 < order) entries.emplace_back(i, i + 1, above);
    }
    return sparse(order, order, entries);
}

Sparse laplacian(Index m, Complex drift) {
    Entries entries;
    const auto side = static_cast<int>(m);
    for (int i = 0; i < side * side; ++i) {
        entries.emplace_back(i, i, 4);
        for (const int step : {1, side}) {
            if (i / step % side + 1 == side) continue;
            entries.emplace_back(i, i + step, drift - 1.0);
            entries.emplace_back(i + step, i, -1);
        }
    }
    return sparse(m * m, m * m, entries);
}

Sparse model_problem(Index m, bool complex, double drift) {
    Sparse A = laplacian(m, drift);
    const auto factor = [](Index i) { return 1 + static_cast<double>(i * 7 % 4); };
    for (Index i = 0; i < A.rows(); ++i) {
        for (Sparse::InnerIterator entry(A, i); entry; ++entry) {
            entry.valueRef() *= factor(i) * factor(entry.col());
            if (complex && std::abs(entry.col() - i) == 1)
                entry.valueRef() *= Complex(0, entry.col() > i ? 1 : -1);
        }
    }
    return A;
}

Sparse oriented(const Sparse& A, Op op) {
    if (op == Op::none) return A;
    return op == Op::transpose ? Sparse(A.transpose()) : Sparse(A.adjoint());
}

Dense times(const Sparse& A, const Dense& x) { return A * x; }

Dense solution(const Sparse& A, const Dense& b) {
    return Dense(A).completeOrthogonalDecomposition().solve(b);
}

double relative_residual(const Sparse& A, const Dense& b, const Dense& x) {
    using Long = std::complex<long double>;
    double largest = 0;
    for (Index j = 0; j < b.cols(); ++j) {
        long double r_squares = 0, b_squares = 0;
        for (Index i = 0; i < b.rows(); ++i) {
            Long r = b(i, j);
            b_squares += std::norm(r);
            for (Sparse::InnerIterator entry(A, i); entry; ++entry) {
                r -= Long(entry.value()) * Long(x(entry.col(), j));
            }
            r_squares += std::norm(r);
        }
        if (r_squares == 0) continue;
        const auto ratio = static_cast<double>(std::sqrt(r_squares / b_squares));
        largest = std::isnan(ratio) ? infinity : std::max(largest, ratio);
    }
    return largest;
}

double distance(const Dense& a, const Dense& b) {
    if (a.rows() != b.rows() || a.cols() != b.cols()) return infinity;
    double largest = 0;
    for (Index k = 0; k < a.size(); ++k) {
        const double gap = a(k) == b(k) ? 0 : std::abs(a(k) - b(k));
        largest = std::isnan(gap) ? infinity : std::max(largest, gap);
    }
    return largest;
}

bool same(const Sparse& a, const Sparse& b) {
    return a.rows() == b.rows() && a.cols() == b.cols() && a.nonZeros() == b.nonZeros() &&
           std::equal(a.outerIndexPtr(), a.outerIndexPtr() + a.rows(), b.outerIndexPtr()) &&
           std::equal(a.innerIndexPtr(), a.innerIndexPtr() + a.nonZeros(), b.innerIndexPtr()) &&
           std::equal(a.valuePtr(), a.valuePtr() + a.nonZeros(), b.valuePtr());
}

Index Random::integer(Index low, Index high) {
    return low + static_cast<Index>(engine_() % static_cast<std::uint64_t>(high - low + 1));
}

bool Random::chance(double probability) {
    return static_cast<double>(engine_() >> 11) * 0x1p-53 < probability;
}

Complex Random::value() {
    const auto part = [&] { return static_cast<double>(2 * integer(-2048, 2047) + 1) / 4096; };
    const double real = part();
    return {real, complex_ ? part() : 0};
}

Dense Random::block(Index rows, Index cols) {
    Dense values(rows, cols);
    for (Index k = 0; k < values.size(); ++k) values(k) = value();
    return values;
}

Sparse Random::matrix(Index rows, Index cols, double density) {
    Entries entries;
    for (int i = 0; i < rows; ++i) {
        for (int j = 0; j < cols; ++j) {
            if (chance(density)) entries.emplace_back(i, j, value());
        }
    }
    return sparse(rows, cols, entries);
}

Sparse Random::with_new_values(Sparse A) {
    std::generate_n(A.valuePtr(), A.nonZeros(), [&] { return value(); });
    return A;
}

double product_error(const Dense& y, Complex alpha, const Sparse& A, const Dense& x, Complex beta,
                     const Dense& y0, double epsilon) {
    const Dense expected = alpha * (A * x) + beta * y0;
    if (y.rows() != expected.rows() || y.cols() != expected.cols()) return infinity;
    const Eigen::MatrixXd size =
        std::abs(alpha) * (A.cwiseAbs() * x.cwiseAbs()) + std::abs(beta) * y0.cwiseAbs();
    double largest = 0;
    for (Index k = 0; k < y.size(); ++k) {
        if (y(k) == expected(k)) continue;
        const auto terms = static_cast<double>(A.row(k % y.rows()).nonZeros());
        const double ratio = std::abs(y(k) - expected(k)) / ((terms + 8) * epsilon * size(k));
        largest = std::isnan(ratio) ? infinity : std::max(largest, ratio);
    }
    return largest;
}

template <Scalar T>
MultiVector<T> put(const Device& device, const Dense& values) {
    std::vector<T> host(values.size());
    std::transform(values.data(), values.data() + values.size(), host.begin(), narrow<T>);
    MultiVector<T> x(device, values.rows(), values.cols());
    upload(host.data(), values.rows(), x);
    return x;
}

template <Scalar T>
std::vector<T> values_of(const Sparse& A) {
    std::vector<T> values(A.nonZeros());
    std::transform(A.valuePtr(), A.valuePtr() + A.nonZeros(), values.begin(), narrow<T>);
    return values;
}

template <Scalar T>
Matrix<T> put(const Device& device, const Sparse& A, Format format) {
    const std::vector<T> values = values_of<T>(A);
    const Indices offsets(A.outerIndexPtr(), A.rows() + 1),
        columns(A.innerIndexPtr(), A.nonZeros());
    return {device, CsrArrays<T>{A.rows(), A.cols(), offsets, columns, values}, format};
}

template <Scalar T>
Dense get_view(const View<const T>& x) {
    std::vector<T> host(x.rows() * x.cols());
    download(x, host.data(), x.rows());
    Dense values(x.rows(), x.cols());
    std::copy(host.begin(), host.end(), values.data());
    return values;
}

template <Scalar T>
Sparse get(const HostCsr<T>& csr) {
    Sparse matrix(csr.rows, csr.cols);
    matrix.resizeNonZeros(std::ssize(csr.values));
    std::copy(csr.row_offsets.begin(), csr.row_offsets.end(), matrix.outerIndexPtr());
    std::copy(csr.col_indices.begin(), csr.col_indices.end(), matrix.innerIndexPtr());
    std::copy(csr.values.begin(), csr.values.end(), matrix.valuePtr());
    return matrix;
}

template <Scalar T>
Solved solve(const Solver<T>& solver, const Dense& b, const Dense& guess) {
    auto x = guess.size() > 0 ? put<T>(solver.device(), guess)
                              : MultiVector<T>(solver.device(), solver.rows(), b.cols());
    Report report = solver.solve(put<T>(solver.device(), b), x);
    return {std::move(report), get(x)};
}

template <Scalar T>
Dense product(const Operator<T>& A, const Dense& x, Op op) {
    MultiVector<T> y(A.device(), op == Op::none ? A.rows() : A.cols(), x.cols());
    fill(y, narrow<T>(not_a_number));
    A.apply(put<T>(A.device(), x), y, op);
    return get(y);
}

#define KRYLITH_INSTANTIATE(T)                                           \
    template MultiVector<T> put(const Device&, const Dense&);            \
    template Matrix<T> put(const Device&, const Sparse&, Format);        \
    template std::vector<T> values_of(const Sparse&);                    \
    template Dense get_view(const View<const T>&);                       \
    template Sparse get(const HostCsr<T>&);                              \
    template Solved solve(const Solver<T>&, const Dense&, const Dense&); \
    template Dense product(const Operator<T>&, const Dense&, Op);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::test
