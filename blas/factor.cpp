#include "blas/factor.hpp"

#include <algorithm>
#include <numeric>

#include "blas/solver_calls.hpp"
#include "device/backend.hpp"

namespace krylith::detail {
namespace {

/// Rows change places through a copy of at most this many elements, or of one column.
constexpr Index swap_elements = Index{1} << 21;
/// What `MultiVector` may add to a column.
constexpr Index most_padding = 64;

Index swap_columns(Index moved_rows, Index cols) {
    return std::clamp<Index>(swap_elements / moved_rows, 1, cols);
}

template <class Number>
Index first_not_finite(const std::vector<Number>& numbers) {
    return std::find_if(numbers.begin(), numbers.end(),
                        [](Number x) { return !std::isfinite(std::abs(x)); }) -
           numbers.begin();
}

/// The libraries do not report a pivot that is not finite.
template <Scalar T>
std::optional<Index> first_bad_pivot(const View<T>& A, int info) {
    if (info < 0)
        throw Error(Error::Kind::device, text("the factorization refused its argument ", -info));
    std::vector<T> diagonal(info > 0 ? info - 1 : std::min(A.rows(), A.cols()));
    download(A.device(), {diagonal.data(), A.data(), sizeof(T), diagonal.size(), sizeof(T),
                          (A.col_stride() + 1) * sizeof(T)});
    const Index bad = first_not_finite(diagonal);
    return info > 0 || bad < std::ssize(diagonal) ? std::optional(bad) : std::nullopt;
}

/// Toledo, "Locality of reference in LU decomposition with partial pivoting", 1997.
template <Scalar T>
std::optional<Index> lu_by_halves(const View<T>& A, std::span<Index> pivots) {
    const Index half = A.cols() / 2, done = std::min(half, A.rows());
    const View<T> left = A.columns(0, half), right = A.columns(half, A.cols() - half);
    const auto upper_bad = Factor<T>::lu(left, pivots.first(done));
    Factor<T>::eliminate(left, pivots.first(done), right);
    const auto below = [&](const View<T>& part) {
        return part.block(done, 0, A.rows() - done, part.cols());
    };
    const auto lower_bad = Factor<T>::lu(below(right), pivots.subspan(done));
    Factor<T>::swap_rows(below(left), pivots.subspan(done));
    for (Index& pivot : pivots.subspan(done)) pivot += done;
    return upper_bad || !lower_bad ? upper_bad : *lower_bad + done;
}

}  // namespace

template <Scalar T>
std::optional<Index> Factor<T>::lu(const View<T>& A, std::span<Index> pivots) {
    if (pivots.empty()) return std::nullopt;
    // The libraries' 32-bit offsets would overflow.
    if (A.cols() > 1 && A.cols() * A.col_stride() > INT32_MAX) return lu_by_halves(A, pivots);
    // Before CUDA 13.4, a NaN of the input may leave no trace in the factors.
    const Index count = std::ssize(pivots),
                finite_columns = first_not_finite(norm(A.columns(0, count), Norm::infinity));
    int info = 0;
    if (!A.device().is_cuda()) {
        info = HostLapack<T>::getrf(A, pivots);
    } else if constexpr (built_with_cuda) {
        info = Cusolver<T>::getrf(A, pivots);
    }
    // After a NaN, a search may have found no row at all.
    for (Index k = 0; k < count; ++k) pivots[k] = std::clamp(pivots[k] - 1, k, A.rows() - 1);
    const Index bad = std::min(finite_columns, first_bad_pivot(A, info).value_or(count));
    return bad < count ? std::optional(bad) : std::nullopt;
}

template <Scalar T>
std::optional<Index> Factor<T>::cholesky(Uplo uplo, const View<T>& A) {
    if (A.rows() == 0) return std::nullopt;
    if constexpr (built_with_cuda) {
        if (A.device().is_cuda()) return first_bad_pivot(A, Cusolver<T>::potrf(uplo, A));
    }
    return first_bad_pivot(A, HostLapack<T>::potrf(uplo, A));
}

template <Scalar T>
void Factor<T>::eliminate(const View<const T>& factors, std::span<const Index> pivots,
                          const View<T>& columns) {
    const Index done = std::ssize(pivots), rest = factors.rows() - done;
    const View<T> top = columns.block(0, 0, done, columns.cols());
    swap_rows(columns, pivots);
    blas::trsm(Side::left, Uplo::lower, Op::none, Diag::unit, 1, factors.block(0, 0, done, done),
               top);
    blas::gemm(Op::none, Op::none, -1, factors.block(done, 0, rest, done), top, 1,
               columns.block(done, 0, rest, columns.cols()));
}

template <Scalar T>
void Factor<T>::swap_rows(const View<T>& A, std::span<const Index> pivots, bool backwards) {
    // One swap after another would leave a GPU idle, so all rows that move go at once.
    const std::vector<Index> order = row_order(pivots, A.rows());
    std::vector<Index> from, to;
    for (Index row = 0; row < A.rows(); ++row) {
        if (order[row] == row) continue;
        from.push_back(order[row]);
        to.push_back(row);
    }
    if (from.empty() || A.cols() == 0) return;
    const RowList sources(A.device(), backwards ? to : from),
        targets(A.device(), backwards ? from : to);
    MultiVector<T> moved(A.device(), sources.size(),
                         swap_columns(sources.size() + most_padding, A.cols()));
    for (Index first = 0; first < A.cols(); first += moved.cols()) {
        const Index count = std::min(moved.cols(), A.cols() - first);
        gather(A.columns(first, count), sources, moved.columns(0, count));
        scatter(moved.columns(0, count), targets, A.columns(first, count));
    }
}

template <Scalar T>
void Factor<T>::solve(const std::array<Triangular, 2>& solves, const View<const T>& factors,
                      const View<T>& B) {
    for (const Triangular& form : solves) {
        if (B.cols() == 1) {
            blas::trsv(form.uplo, form.op, form.diag, factors, B);
        } else {
            MatrixBlas<T>::trsm(form, 1, factors, B);
        }
    }
}

template <Scalar T>
Index Factor<T>::lu_workspace_bytes(const View<const T>& A) {
    const Index cols = A.cols(), moved = std::min(A.rows(), 2 * cols) + most_padding;
    const Index bytes = std::min(moved * cols, std::max(swap_elements, moved)) * Index{sizeof(T)} +
                        2 * moved * Index{sizeof(Index)};
    if constexpr (built_with_cuda) {
        if (A.device().is_cuda()) return std::max(bytes, Cusolver<T>::getrf_bytes(A));
    }
    return bytes;
}

template <Scalar T>
Index Factor<T>::cholesky_workspace_bytes(Uplo uplo, const View<const T>& A) {
    if constexpr (built_with_cuda) {
        if (A.device().is_cuda()) return Cusolver<T>::potrf_bytes(uplo, A);
    }
    return 0;
}

KRYLITH_INSTANTIATE_CLASS(Factor);

std::vector<Index> row_order(std::span<const Index> pivots, Index rows) {
    std::vector<Index> order(rows);
    std::iota(order.begin(), order.end(), 0);
    for (std::size_t k = 0; k < pivots.size(); ++k) std::swap(order[k], order[pivots[k]]);
    return order;
}

void refuse_singular(const char* call, Index pivot) {
    throw PivotError(text(call, ": pivot ", pivot,
                          " (counted from 0) is zero or not finite; expected a nonsingular matrix "
                          "of finite values"),
                     pivot);
}

void refuse_indefinite(const char* call, Index pivot) {
    throw PivotError(text(call, ": pivot ", pivot,
                          " (counted from 0) is not positive, or not finite; expected a positive "
                          "definite matrix, and LU takes others"),
                     pivot);
}

std::array<Triangular, 2> lu_solves(Op op) {
    const Triangular lower{Side::left, Uplo::lower, op, Diag::unit},
        upper{Side::left, Uplo::upper, op, Diag::non_unit};
    return op == Op::none ? std::array{lower, upper} : std::array{upper, lower};
}

std::array<Triangular, 2> cholesky_solves(Uplo uplo) {
    const Triangular plain{Side::left, uplo, Op::none, Diag::non_unit},
        adjoint{Side::left, uplo, Op::adjoint, Diag::non_unit};
    return uplo == Uplo::lower ? std::array{plain, adjoint} : std::array{adjoint, plain};
}

}  // namespace krylith::detail
