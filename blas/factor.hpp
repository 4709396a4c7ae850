#pragma once

#include <array>
#include <optional>

#include <krylith/lapack.hpp>

// The steps of LU and Cholesky, unchecked, on column-major views. Host arrays use them on tiles.
namespace krylith::detail {

/// Each returns the first pivot that cannot be used, if there is one.
template <Scalar T>
class Factor {
public:
    /// Goes on past a zero pivot, as LAPACK does. An Inf or a NaN counts against its column's
    /// pivot.
    static std::optional<Index> lu(const View<T>& A, std::span<Index> pivots);
    static std::optional<Index> cholesky(Uplo uplo, const View<T>& A);

    /// Carries the elimination that gave `factors` and `pivots` over to further columns.
    static void eliminate(const View<const T>& factors, std::span<const Index> pivots,
                          const View<T>& columns);
    static void swap_rows(const View<T>& A, std::span<const Index> pivots, bool backwards = false);

    /// Solves with each triangle of `factors` in turn.
    static void solve(const std::array<Triangular, 2>& solves, const View<const T>& factors,
                      const View<T>& B);

    /// The most that `lu` or `eliminate`, and that `cholesky`, allocates for a matrix laid out as A
    /// is, whose data may be null.
    static Index lu_workspace_bytes(const View<const T>& A);
    static Index cholesky_workspace_bytes(Uplo uplo, const View<const T>& A);
};

/// For each place, the row that comes to lie there.
std::vector<Index> row_order(std::span<const Index> pivots, Index rows);

[[noreturn]] void refuse_singular(const char* call, Index pivot);
[[noreturn]] void refuse_indefinite(const char* call, Index pivot);

/// The triangular solves that undo each factorization, in their order.
std::array<Triangular, 2> lu_solves(Op op);
std::array<Triangular, 2> cholesky_solves(Uplo uplo);

}  // namespace krylith::detail
