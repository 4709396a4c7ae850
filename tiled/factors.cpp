// Both factorizations look left: a block of tiles stays on the devices while the finished part
// streams past it, so each tile is written back once. D'Azevedo and Dongarra, "The design and
// implementation of the parallel out-of-core ScaLAPACK LU, QR and Cholesky factorization routines",
// 2000.

#include <krylith/tiled.hpp>

#include <atomic>
#include <future>

#include "blas/factor.hpp"
#include "blas/shapes.hpp"
#include "tiled/scheduler.hpp"
#include "tiled/triangular.hpp"

namespace krylith::detail {
namespace {

/// Makes the swaps from `first(col)` on in each column, on all cores. They only move data, so a
/// trip to a device would cost more than it saved.
template <Scalar T, class First>
void swap_on_host(const Operand& matrix, std::span<const Index> pivots, bool backwards,
                  First first) {
    constexpr Index swaps_per_thread = Index{1} << 18;
    const Index cols = matrix.matrix.cols, count = std::ssize(pivots),
                stride = matrix.matrix.row_stride;
    std::atomic<Index> next = 0;
    const auto work = [&] {
        for (Index col = next++; col < cols; col = next++) {
            T* column = reinterpret_cast<T*>(matrix.address(0, col));
            for (Index step = first(col); step < count; ++step) {
                const Index k = backwards ? count - 1 - step : step;
                std::swap(column[k * stride], column[pivots[k] * stride]);
            }
        }
    };
    std::vector<std::future<void>> helpers;
    for (Index k = 1;
         k < std::min<Index>(std::thread::hardware_concurrency(), cols * count / swaps_per_thread);
         ++k)
        helpers.push_back(std::async(std::launch::async, work));
    work();
}

/// A part of a tile as it will lie on the device, before there is memory for it.
template <Scalar T>
View<const T> layout_on(const Device& device, const Operand& matrix, Index tile, Index rows,
                        Index cols) {
    return {Unchecked{}, device, nullptr, rows, cols, 1, matrix.pitch(tile)};
}

template <Scalar T>
Job lu_job(const char* call, const Footprint& A, Pivots& pivots) {
    pivots.resize(std::min(A.rows, A.cols));
    const Operand matrix{.name = "A", .matrix = A, .panels = true};
    const auto schedule = [=, &pivots](Scheduler& scheduler) {
        const Index tile = scheduler.tile(), count = std::ssize(pivots),
                    steps = ceil_div(count, tile);
        // Panels are factored one after another, each after the last one's result has come back.
        const auto singular = std::make_shared<std::optional<Index>>();
        scheduler.sweep(1, scheduler.grid_cols(0), steps, [&](Index /*i*/, Index j, Index k) {
            const Index top = k * tile;
            const std::span<Index> own =
                std::span(pivots).subspan(top, std::min(tile, count - top));
            const Tile factors{0, 0, k, top}, panel{0, 0, j};
            const auto below = [top](const View<T>& whole) {
                return whole.block(top, 0, whole.rows() - top, whole.cols());
            };
            if (j == k) {
                scheduler.add<T>({"getrf", panel, {}, true}, [=](const View<T>& columns) {
                    const auto bad = Factor<T>::lu(below(columns), own);
                    if (bad && !*singular) *singular = top + *bad;
                });
            } else if (j > k) {
                scheduler.add<T>({"eliminate", panel, {factors}, k == steps - 1},
                                 [=](const View<T>& columns, const View<const T>& done) {
                                     Factor<T>::eliminate(done, own, below(columns));
                                 });
            }
        });
        scheduler.finish();
        for (Index k = 0; k < count; ++k) pivots[k] += k / tile * tile;
        swap_on_host<T>(scheduler.operand(0), pivots, false,
                        [=](Index col) { return (col / tile + 1) * tile; });
        if (*singular) refuse_singular(call, **singular);
    };
    const auto workspace = [=](const Device& device, Index tile) {
        Index most = 0;
        for (Index top = 0; top < std::min(A.rows, A.cols); top += tile) {
            for (const Index cols : {std::min(tile, A.cols), std::min(tile, A.cols - top)})
                most = std::max(most, Factor<T>::lu_workspace_bytes(
                                          layout_on<T>(device, matrix, tile, A.rows - top, cols)));
        }
        return most;
    };
    return {{matrix}, schedule, workspace};
}

/// Written for the lower triangle; the upper one mirrors every tile.
template <Scalar T>
Job cholesky_job(const char* call, Uplo uplo, const Footprint& A) {
    using In = const View<const T>&;
    using Out = const View<T>&;
    const Operand matrix{"A", A, uplo};
    const bool upper = uplo == Uplo::upper;
    const Op first_op = upper ? Op::adjoint : Op::none, second_op = upper ? Op::none : Op::adjoint;
    const auto schedule = [=](Scheduler& scheduler) {
        const auto at = [&](Index i, Index j) { return Tile{0, i, j}.mirrored_if(upper); };
        const Index count = scheduler.grid_rows(0);
        scheduler.sweep(count, count, count, [&](Index i, Index j, Index k) {
            if (i < j || j < k) return;
            if (i == k) {
                scheduler.add<T>({"potrf", at(k, k), {}, true},
                                 [=, top = k * scheduler.tile()](Out diagonal) {
                                     if (const auto bad = Factor<T>::cholesky(uplo, diagonal))
                                         refuse_indefinite(call, top + *bad);
                                 });
            } else if (j == k) {
                scheduler.add<T>({"trsm", at(i, k), {at(k, k)}, true}, [=](Out tile, In diagonal) {
                    blas::trsm(upper ? Side::left : Side::right, uplo, Op::adjoint, Diag::non_unit,
                               1, diagonal, tile);
                });
            } else if (i == j) {
                scheduler.add<T>({"herk", at(i, i), {at(i, k)}, false}, [=](Out diagonal, In done) {
                    blas::herk(uplo, first_op, -1, done, 1, diagonal);
                });
            } else {
                scheduler.add<T>(
                    {"gemm", at(i, j), {at(upper ? j : i, k), at(upper ? i : j, k)}, false},
                    [=](Out tile, In first, In second) {
                        blas::gemm(first_op, second_op, -1, first, second, 1, tile);
                    });
            }
        });
    };
    const auto workspace = [=](const Device& device, Index tile) {
        const auto of_order = [&](Index order) {
            return Factor<T>::cholesky_workspace_bytes(
                uplo, layout_on<T>(device, matrix, tile, order, order));
        };
        return std::max(of_order(std::min(tile, A.rows)), of_order((A.rows - 1) % tile + 1));
    };
    return {{matrix}, schedule, workspace};
}

template <Scalar T>
void add_solves(std::vector<Job>& jobs, const std::array<Triangular, 2>& solves, const Footprint& A,
                const Footprint& B) {
    for (const Triangular& form : solves) jobs.push_back(triangular_job(true, form, T(1), A, B));
}

/// `pivots` are read when the jobs run.
template <Scalar T>
void add_lu_solves(std::vector<Job>& jobs, Op op, const Footprint& A, std::span<const Index> pivots,
                   const Footprint& B) {
    add_solves<T>(jobs, lu_solves(op), A, B);
    const bool backwards = op != Op::none;
    auto& schedule = jobs[jobs.size() - (backwards ? 1 : 2)].schedule;
    schedule = [=, solve = schedule](Scheduler& scheduler) {
        if (backwards) solve(scheduler);
        scheduler.finish();
        swap_on_host<T>(scheduler.operand(0), pivots, backwards,
                        [](Index /*col*/) { return Index{0}; });
        if (!backwards) solve(scheduler);
    };
}

}  // namespace

template <Scalar T>
Pivots TiledFactors<T>::getrf(Context context, Out A) {
    Pivots pivots;
    run_jobs("getrf", context, {lu_job<T>("getrf", checked("getrf", "A", A), pivots)});
    return pivots;
}

template <Scalar T>
void TiledFactors<T>::getrs(Context context, Op op, In A, std::span<const Index> pivots, Out B) {
    check_sided("getrs", Side::left, checked("getrs", "A", A), checked("getrs", "B", B));
    check_pivots(pivots, A.footprint().rows);
    std::vector<Job> jobs;
    add_lu_solves<T>(jobs, op, A.footprint(), pivots, B.footprint());
    run_jobs("getrs", context, jobs);
}

template <Scalar T>
Pivots TiledFactors<T>::gesv(Context context, Out A, Out B) {
    check_sided("gesv", Side::left, checked("gesv", "A", A), checked("gesv", "B", B));
    Pivots pivots;
    std::vector<Job> jobs{lu_job<T>("gesv", A.footprint(), pivots)};
    add_lu_solves<T>(jobs, Op::none, A.footprint(), pivots, B.footprint());
    run_jobs("gesv", context, jobs);
    return pivots;
}

template <Scalar T>
void TiledFactors<T>::potrf(Context context, Uplo uplo, Out A) {
    check_square("potrf", checked("potrf", "A", A));
    run_jobs("potrf", context, {cholesky_job<T>("potrf", uplo, A.footprint())});
}

template <Scalar T>
void TiledFactors<T>::potrs(Context context, Uplo uplo, In A, Out B) {
    check_sided("potrs", Side::left, checked("potrs", "A", A), checked("potrs", "B", B));
    std::vector<Job> jobs;
    add_solves<T>(jobs, cholesky_solves(uplo), A.footprint(), B.footprint());
    run_jobs("potrs", context, jobs);
}

template <Scalar T>
void TiledFactors<T>::posv(Context context, Uplo uplo, Out A, Out B) {
    check_sided("posv", Side::left, checked("posv", "A", A), checked("posv", "B", B));
    std::vector<Job> jobs{cholesky_job<T>("posv", uplo, A.footprint())};
    add_solves<T>(jobs, cholesky_solves(uplo), A.footprint(), B.footprint());
    run_jobs("posv", context, jobs);
}

KRYLITH_INSTANTIATE_CLASS(TiledFactors);

}  // namespace krylith::detail
