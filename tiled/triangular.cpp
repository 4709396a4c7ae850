#include "tiled/triangular.hpp"

#include <krylith/blas.hpp>

#include "tiled/scheduler.hpp"

namespace krylith::detail {
namespace {

/// Each case is brought to one on the left with a lower triangle, for a solve, and with an upper
/// one for a product: by mirroring B for the right side, and by counting tiles from the end. In
/// those two, the order of a sweep reads each tile of B in the state that it needs.
template <Scalar T>
struct TriangularPass {
    using In = const View<const T>&;
    using Out = const View<T>&;
    bool solves;
    Triangular form;
    T alpha;

    void operator()(Scheduler& scheduler) const {
        const bool right = form.side == Side::right, turned = (form.op != Op::none) != right;
        const bool acts_as_lower = (form.uplo == Uplo::lower) != turned;
        const Index count = scheduler.grid_rows(1);
        const auto place = [&](Index k) { return acts_as_lower == solves ? k : count - 1 - k; };
        scheduler.sweep(
            count, right ? scheduler.grid_rows(0) : scheduler.grid_cols(0), count,
            [&](Index i, Index j, Index k) {
                if (solves ? k > i : k < i) return;
                const Tile a = Tile{1, place(i), place(k)}.mirrored_if(turned);
                const Tile output = Tile{0, place(i), j}.mirrored_if(right),
                           b = Tile{0, place(k), j}.mirrored_if(right);
                const bool completes = k == (solves ? i : count - 1);
                // A solve scales B at its first term, and a product scales each term.
                const T scale = !solves || k == 0 ? alpha : T(1);
                if (k == i) {
                    return scheduler.add<T>(
                        {solves ? "trsm" : "trmm", output, {a}, completes},
                        [*this, scale](Out B, In A) {
                            (solves ? MatrixBlas<T>::trsm : MatrixBlas<T>::trmm)(form, scale, A, B);
                        });
                }
                scheduler.add<T>({"gemm", output, {right ? b : a, right ? a : b}, completes},
                                 [*this, right, scale](Out C, In first, In second) {
                                     blas::gemm(right ? Op::none : form.op,
                                                right ? form.op : Op::none, solves ? T(-1) : scale,
                                                first, second, solves ? scale : T(1), C);
                                 });
            });
    }
};

}  // namespace

template <Scalar T>
Job triangular_job(bool solves, Triangular form, T alpha, const Footprint& A, const Footprint& B) {
    return {{{"B", B}, {"A", A, form.uplo}}, TriangularPass<T>{solves, form, alpha}};
}

#define KRYLITH_INSTANTIATE(T) \
    template Job triangular_job(bool, Triangular, T, const Footprint&, const Footprint&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
