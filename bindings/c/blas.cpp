#include "bindings/c/arrays.hpp"
#include "bindings/common/dense.hpp"

namespace krylith::bindings {
namespace {

using Vectors = std::initializer_list<std::pair<const char*, krylith_vector>>;

DenseCall run(DenseCall call, Vectors in, Vectors out) {
    const auto& [name, first] = *(out.size() == 0 ? in : out).begin();
    with_scalar(scalar_of(name, first), [&]<Scalar T>() {
        std::vector<View<const T>> inputs;
        std::vector<View<T>> outputs;
        for (const auto& given : in) inputs.push_back(view_of<T>(given.first, given.second));
        for (const auto& given : out) outputs.push_back(view_of<T>(given.first, given.second));
        run_on_views(call, inputs, outputs);
    });
    return call;
}

/// A whole entry point. Its arguments are made outside the guard, so they may not allocate.
krylith_status routine(const char* name, const DenseCall& call, Vectors in, Vectors out) {
    return guarded(name, [&] { run(call, in, out); });
}

Index shorter_side(krylith_vector A) {
    return std::visit([](const auto& view) { return std::min(view.rows(), view.cols()); },
                      get("A", A).view);
}

krylith_number as_number(const DenseCall& call) { return {call.result.real(), call.result.imag()}; }

}  // namespace
}  // namespace krylith::bindings

using namespace krylith::bindings;

krylith_status krylith_blas_dot(krylith_vector x, krylith_vector y, krylith_number* sum) {
    return guarded(__func__, [&] {
        place_for("sum", sum) = as_number(run({"dot"}, {{"x", x}, {"y", y}}, {}));
    });
}

krylith_status krylith_blas_dotc(krylith_vector x, krylith_vector y, krylith_number* sum) {
    return guarded(__func__, [&] {
        place_for("sum", sum) = as_number(run({"dotc"}, {{"x", x}, {"y", y}}, {}));
    });
}

krylith_status krylith_blas_nrm2(krylith_vector x, double* norm) {
    return guarded(__func__, [&] {
        place_for("norm", norm) = run({"nrm2"}, {{"x", x}}, {}).result.real();
    });
}

krylith_status krylith_blas_asum(krylith_vector x, double* sum) {
    return guarded(__func__, [&] {
        place_for("sum", sum) = run({"asum"}, {{"x", x}}, {}).result.real();
    });
}

krylith_status krylith_blas_iamax(krylith_vector x, krylith_position* place) {
    return guarded(__func__, [&] {
        place_for("place", place) =
            static_cast<int64_t>(run({"iamax"}, {{"x", x}}, {}).result.real());
    });
}

krylith_status krylith_blas_swap(krylith_vector x, krylith_vector y) {
    return routine(__func__, {"swap"}, {}, {{"x", x}, {"y", y}});
}

krylith_status krylith_blas_copy(krylith_vector x, krylith_vector y) {
    return routine(__func__, {"copy"}, {{"x", x}}, {{"y", y}});
}

krylith_status krylith_blas_scal(krylith_number alpha, krylith_vector x) {
    return routine(__func__, {"scal", {}, number(alpha)}, {}, {{"x", x}});
}

krylith_status krylith_blas_axpy(krylith_number alpha, krylith_vector x, krylith_vector y) {
    return routine(__func__, {"axpy", {}, number(alpha)}, {{"x", x}}, {{"y", y}});
}

krylith_status krylith_blas_gemv(char op, krylith_number alpha, krylith_vector A, krylith_vector x,
                                 krylith_number beta, krylith_vector y) {
    return routine(__func__, {"gemv", {op}, number(alpha), number(beta)}, {{"A", A}, {"x", x}},
                   {{"y", y}});
}

krylith_status krylith_blas_ger(krylith_number alpha, krylith_vector x, krylith_vector y,
                                krylith_vector A) {
    return routine(__func__, {"ger", {}, number(alpha)}, {{"x", x}, {"y", y}}, {{"A", A}});
}

krylith_status krylith_blas_gerc(krylith_number alpha, krylith_vector x, krylith_vector y,
                                 krylith_vector A) {
    return routine(__func__, {"gerc", {}, number(alpha)}, {{"x", x}, {"y", y}}, {{"A", A}});
}

krylith_status krylith_blas_symv(char uplo, krylith_number alpha, krylith_vector A,
                                 krylith_vector x, krylith_number beta, krylith_vector y) {
    return routine(__func__, {"symv", {uplo}, number(alpha), number(beta)}, {{"A", A}, {"x", x}},
                   {{"y", y}});
}

krylith_status krylith_blas_hemv(char uplo, krylith_number alpha, krylith_vector A,
                                 krylith_vector x, krylith_number beta, krylith_vector y) {
    return routine(__func__, {"hemv", {uplo}, number(alpha), number(beta)}, {{"A", A}, {"x", x}},
                   {{"y", y}});
}

krylith_status krylith_blas_trsv(char uplo, char op, char diag, krylith_vector A,
                                 krylith_vector x) {
    return routine(__func__, {"trsv", {uplo, op, diag}}, {{"A", A}}, {{"x", x}});
}

krylith_status krylith_blas_gemm(char op_a, char op_b, krylith_number alpha, krylith_vector A,
                                 krylith_vector B, krylith_number beta, krylith_vector C) {
    return routine(__func__, {"gemm", {op_a, op_b}, number(alpha), number(beta)},
                   {{"A", A}, {"B", B}}, {{"C", C}});
}

krylith_status krylith_blas_symm(char side, char uplo, krylith_number alpha, krylith_vector A,
                                 krylith_vector B, krylith_number beta, krylith_vector C) {
    return routine(__func__, {"symm", {side, uplo}, number(alpha), number(beta)},
                   {{"A", A}, {"B", B}}, {{"C", C}});
}

krylith_status krylith_blas_hemm(char side, char uplo, krylith_number alpha, krylith_vector A,
                                 krylith_vector B, krylith_number beta, krylith_vector C) {
    return routine(__func__, {"hemm", {side, uplo}, number(alpha), number(beta)},
                   {{"A", A}, {"B", B}}, {{"C", C}});
}

krylith_status krylith_blas_syrk(char uplo, char op, krylith_number alpha, krylith_vector A,
                                 krylith_number beta, krylith_vector C) {
    return routine(__func__, {"syrk", {uplo, op}, number(alpha), number(beta)}, {{"A", A}},
                   {{"C", C}});
}

krylith_status krylith_blas_herk(char uplo, char op, krylith_number alpha, krylith_vector A,
                                 krylith_number beta, krylith_vector C) {
    return routine(__func__, {"herk", {uplo, op}, number(alpha), number(beta)}, {{"A", A}},
                   {{"C", C}});
}

krylith_status krylith_blas_syr2k(char uplo, char op, krylith_number alpha, krylith_vector A,
                                  krylith_vector B, krylith_number beta, krylith_vector C) {
    return routine(__func__, {"syr2k", {uplo, op}, number(alpha), number(beta)},
                   {{"A", A}, {"B", B}}, {{"C", C}});
}

krylith_status krylith_blas_her2k(char uplo, char op, krylith_number alpha, krylith_vector A,
                                  krylith_vector B, krylith_number beta, krylith_vector C) {
    return routine(__func__, {"her2k", {uplo, op}, number(alpha), number(beta)},
                   {{"A", A}, {"B", B}}, {{"C", C}});
}

krylith_status krylith_blas_trmm(char side, char uplo, char op, char diag, krylith_number alpha,
                                 krylith_vector A, krylith_vector B) {
    return routine(__func__, {"trmm", {side, uplo, op, diag}, number(alpha)}, {{"A", A}},
                   {{"B", B}});
}

krylith_status krylith_blas_trsm(char side, char uplo, char op, char diag, krylith_number alpha,
                                 krylith_vector A, krylith_vector B) {
    return routine(__func__, {"trsm", {side, uplo, op, diag}, number(alpha)}, {{"A", A}},
                   {{"B", B}});
}

krylith_status krylith_blas_potrf(char uplo, krylith_vector A) {
    return routine(__func__, {"potrf", {uplo}}, {}, {{"A", A}});
}

krylith_status krylith_blas_potrs(char uplo, krylith_vector A, krylith_vector B) {
    return routine(__func__, {"potrs", {uplo}}, {{"A", A}}, {{"B", B}});
}

krylith_status krylith_blas_posv(char uplo, krylith_vector A, krylith_vector B) {
    return routine(__func__, {"posv", {uplo}}, {}, {{"A", A}, {"B", B}});
}

krylith_status krylith_blas_getrf(krylith_vector A, krylith_indices pivots, int base) {
    return guarded(__func__, [&] {
        const IndexOutput output("pivots", pivots, shorter_side(A), base);
        output.write(run({"getrf"}, {}, {{"A", A}}).pivots);
    });
}

krylith_status krylith_blas_getrs(char op, krylith_vector A, const krylith_indices pivots, int base,
                                  krylith_vector B) {
    return guarded(__func__, [&] {
        run({"getrs", {op}, 0, 0, read_indices("pivots", pivots, base)}, {{"A", A}}, {{"B", B}});
    });
}

krylith_status krylith_blas_gesv(krylith_vector A, krylith_indices pivots, int base,
                                 krylith_vector B) {
    return guarded(__func__, [&] {
        const IndexOutput output("pivots", pivots, shorter_side(A), base);
        output.write(run({"gesv"}, {}, {{"A", A}, {"B", B}}).pivots);
    });
}
