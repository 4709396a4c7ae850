#include <krylith/tiled.hpp>

#include "blas/shapes.hpp"
#include "tiled/scheduler.hpp"
#include "tiled/triangular.hpp"

namespace krylith::detail {
namespace {

/// The places of a product's matrices among its job's operands.
enum : std::size_t { of_c, of_a, of_b };

/// Term k of `depth` in the sum that gives one tile of C.
template <Scalar T>
struct Term {
    Tile output;
    Index k, depth;
    T first_beta;

    T beta() const { return k == 0 ? first_beta : T(1); }
    Operation operation(const char* name, std::vector<Tile> inputs) const {
        return {name, output, std::move(inputs), k == depth - 1, beta() == T(0)};
    }
    void add_gemm(Scheduler& scheduler, Op op_a, Op op_b, T alpha, Tile a, Tile b) const {
        scheduler.add<T>(
            operation("gemm", {a.mirrored_if(op_a != Op::none), b.mirrored_if(op_b != Op::none)}),
            [=, beta = beta()](const View<T>& C, const View<const T>& A, const View<const T>& B) {
                blas::gemm(op_a, op_b, alpha, A, B, beta, C);
            });
    }
};

/// Adds B to the operands, unless it is the same matrix as A, whose tiles then serve both.
std::size_t place_of_b(std::vector<Operand>& operands, const Footprint& B) {
    if (operands[of_a].matrix == B) return of_a;
    operands.push_back({"B", B});
    return of_b;
}

Index term_count(const Scheduler& scheduler, Op op_a) {
    return op_a == Op::none ? scheduler.grid_cols(of_a) : scheduler.grid_rows(of_a);
}

template <Scalar T>
void run_symm(const tiled::Context& context, Form form, Side side, T alpha, const Operand& A,
              const Footprint& B, T beta, const Footprint& C) {
    const Uplo uplo = *A.uplo;
    const bool left = side == Side::left;
    const auto schedule = [&](Scheduler& scheduler) {
        const Index depth = scheduler.grid_rows(of_a);
        scheduler.sweep(
            scheduler.grid_rows(of_c), scheduler.grid_cols(of_c), depth,
            [&](Index i, Index j, Index k) {
                const Term<T> term{{of_c, i, j}, k, depth, beta};
                const Tile a = left ? Tile{of_a, i, k} : Tile{of_a, k, j},
                           b = left ? Tile{of_b, k, j} : Tile{of_b, i, k};
                if (a.i == a.j) {
                    return scheduler.add<T>(
                        term.operation(form.name, {a, b}),
                        [=, beta = term.beta()](const View<T>& c, const View<const T>& square,
                                                const View<const T>& other) {
                            MatrixBlas<T>::symm(form, side, uplo, alpha, square, other, beta, c);
                        });
                }
                const Op op = (a.i > a.j) == (uplo == Uplo::lower) ? Op::none : mirror_op(form);
                left ? term.add_gemm(scheduler, op, Op::none, alpha, a, b)
                     : term.add_gemm(scheduler, Op::none, op, alpha, b, a);
            });
    };
    run_jobs(form.name, context, {{{{"C", C}, A, {"B", B}}, schedule}});
}

}  // namespace

template <Scalar T>
void TiledProducts<T>::gemm(Context context, Op op_a, Op op_b, T alpha, In A, In B, T beta, Out C) {
    check_gemm(op_a, op_b, checked("gemm", "A", A), checked("gemm", "B", B),
               checked("gemm", "C", C));
    std::vector<Operand> operands{{"C", C.footprint()}, {"A", A.footprint()}};
    const std::size_t b = place_of_b(operands, B.footprint());
    const auto schedule = [&](Scheduler& scheduler) {
        const Index depth = term_count(scheduler, op_a);
        scheduler.sweep(scheduler.grid_rows(of_c), scheduler.grid_cols(of_c), depth,
                        [&](Index i, Index j, Index k) {
                            Term<T>{{of_c, i, j}, k, depth, beta}.add_gemm(
                                scheduler, op_a, op_b, alpha, {of_a, i, k}, {b, k, j});
                        });
    };
    run_jobs("gemm", context, {{operands, schedule}});
}

template <Scalar T>
void TiledProducts<T>::symm(Context context, Form form, Side side, Uplo uplo, T alpha, In A, In B,
                            T beta, Out C) {
    check_symm(form.name, side, checked(form.name, "A", A), checked(form.name, "B", B),
               checked(form.name, "C", C));
    run_symm(context, form, side, alpha, {"A", A.footprint(), uplo}, B.footprint(), beta,
             C.footprint());
}

template <Scalar T>
void TiledProducts<T>::spmm(Context context, Side side, Uplo uplo, T alpha,
                            std::span<const T> packed, In B, T beta, Out C) {
    const Footprint &b = checked("spmm", "B", B), &c = checked("spmm", "C", C);
    const Index order = side == Side::left ? c.rows : c.cols,
                count = checked_product(order, order + 1) / 2;
    if (std::ssize(packed) != count)
        refuse("spmm: the packed matrix has ", packed.size(), " elements; expected ", count,
               ", for order ", order);
    require_shape("spmm", "B", b, c.rows, c.cols);
    require_apart("spmm", "A and C", {packed.data(), count, 1, 1, count, sizeof(T)}, c);
    require_apart("spmm", "B and C", b, c);
    run_symm(context, {"spmm", false}, side, alpha,
             {"A", {packed.data(), order, order, 1, 0, sizeof(T)}, uplo, true}, b, beta, c);
}

template <Scalar T>
void TiledProducts<T>::update(Context context, Form form, Uplo uplo, Op op, T alpha, In A, In B,
                              T beta, Out C) {
    check_update(form, is_complex<T>, op, checked(form.name, "A", A), checked(form.name, "B", B),
                 checked(form.name, "C", C));
    std::vector<Operand> operands{{"C", C.footprint(), uplo}, {"A", A.footprint()}};
    const std::size_t b = place_of_b(operands, B.footprint());
    const Op second_op = op == Op::none ? mirror_op(form) : Op::none;
    T second_alpha = alpha;
    if constexpr (is_complex<T>) second_alpha = form.hermitian ? std::conj(alpha) : alpha;

    const auto schedule = [&](Scheduler& scheduler) {
        const Index count = scheduler.grid_rows(of_c), depth = term_count(scheduler, op);
        const Index parts = form.terms == Form::Terms::a_b_and_b_a ? 2 : 1;
        scheduler.sweep(count, count, depth, [&](Index i, Index j, Index k) {
            const Tile output{of_c, i, j};
            if (i == j) {
                const Term<T> term{output, k, depth, beta};
                return scheduler.add<T>(
                    term.operation(form.name, {Tile{of_a, i, k}.mirrored_if(op != Op::none),
                                               Tile{b, i, k}.mirrored_if(op != Op::none)}),
                    [=, beta = term.beta()](const View<T>& c, const View<const T>& first,
                                            const View<const T>& second) {
                        MatrixBlas<T>::update(form, uplo, op, alpha, first, second, beta, c);
                    });
            }
            if ((i > j) != (uplo == Uplo::lower)) return;
            Term<T>{output, parts * k, parts * depth, beta}.add_gemm(
                scheduler, op, second_op, alpha, {of_a, i, k}, {b, k, j});
            if (parts == 2)
                Term<T>{output, 2 * k + 1, 2 * depth, beta}.add_gemm(
                    scheduler, op, second_op, second_alpha, {b, i, k}, {of_a, k, j});
        });
    };
    // Without terms, a tile on the diagonal is scaled through a column of zeros.
    const auto zeros = [&](const Device& /*device*/, Index tile) {
        return inner_size(op, A.footprint()) == 0 ? tile * Index{sizeof(T)} + 256 : 0;
    };
    run_jobs(form.name, context, {{operands, schedule, zeros}});
}

template <Scalar T>
void TiledProducts<T>::triangular(Context context, bool solves, Triangular form, T alpha, In A,
                                  Out B) {
    const char* call = solves ? "trsm" : "trmm";
    const Footprint& b = checked(call, "B", B);
    check_sided(call, form.side, checked(call, "A", A), b);
    // BLAS then clears B, whatever it and A hold.
    if (alpha == T(0))
        return gemm(context, Op::none, Op::none, 0, {nullptr, b.rows, 0}, {nullptr, 0, b.cols}, 0,
                    B);
    run_jobs(call, context, {triangular_job(solves, form, alpha, A.footprint(), b)});
}

KRYLITH_INSTANTIATE_CLASS(TiledProducts);

}  // namespace krylith::detail
