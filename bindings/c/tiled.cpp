#include "bindings/c/arrays.hpp"
#include "bindings/common/dense.hpp"

namespace krylith::bindings {
namespace {

using Arrays = std::initializer_list<std::pair<const char*, krylith_array>>;

DenseCall run(krylith_config config, DenseCall call, Arrays in, Arrays out) {
    krylith_config_handle& handle = get("config", config);
    if (!handle.context) handle.context.emplace(handle.config);
    with_scalar(scalar_from(out.begin()->second.scalar), [&]<Scalar T>() {
        std::vector<tiled::HostArray<const T>> inputs;
        std::vector<tiled::HostArray<T>> outputs;
        for (const auto& [name, a] : in)
            inputs.emplace_back(data_of<T>(name, a), a.rows, a.cols, a.ld);
        for (const auto& [name, a] : out)
            outputs.emplace_back(data_of<T>(name, a), a.rows, a.cols, a.ld);
        run_on_arrays(call, *handle.context, inputs, outputs);
    });
    return call;
}

/// A whole entry point. Its arguments are made outside the guard, so they may not allocate.
krylith_status routine(const char* name, krylith_config config, const DenseCall& call, Arrays in,
                       Arrays out) {
    return guarded(name, [&] { run(config, call, in, out); });
}

tiled::Config& to_change(krylith_config config) {
    get("config", config).context.reset();
    return config->config;
}

}  // namespace
}  // namespace krylith::bindings

using namespace krylith::bindings;

krylith_status krylith_config_create(krylith_config* config) {
    return guarded(__func__, [&] { create("config", config); });
}

krylith_status krylith_config_add_device(krylith_config config, krylith_device device,
                                         int64_t cap_bytes) {
    return guarded(__func__, [&] {
        if (cap_bytes < 0) refuse("cap_bytes is ", cap_bytes, "; expected 0 or more");
        to_change(config).devices.emplace_back(get("device", device).device, cap_bytes);
    });
}

krylith_status krylith_config_set_tile(krylith_config config, int64_t tile) {
    return guarded(__func__, [&] { to_change(config).tile = tile; });
}

krylith_status krylith_config_set_timeline(krylith_config config, const char* path) {
    return guarded(__func__, [&] { to_change(config).timeline = string_of("path", path); });
}

krylith_status krylith_config_free(krylith_config* config) {
    return guarded(__func__, [&] { destroy("config", config); });
}

krylith_status krylith_tiled_gemm(krylith_config config, char op_a, char op_b, krylith_number alpha,
                                  const krylith_array A, const krylith_array B, krylith_number beta,
                                  krylith_array C) {
    return routine(__func__, config, {"gemm", {op_a, op_b}, number(alpha), number(beta)},
                   {{"A", A}, {"B", B}}, {{"C", C}});
}

krylith_status krylith_tiled_symm(krylith_config config, char side, char uplo, krylith_number alpha,
                                  const krylith_array A, const krylith_array B, krylith_number beta,
                                  krylith_array C) {
    return routine(__func__, config, {"symm", {side, uplo}, number(alpha), number(beta)},
                   {{"A", A}, {"B", B}}, {{"C", C}});
}

krylith_status krylith_tiled_hemm(krylith_config config, char side, char uplo, krylith_number alpha,
                                  const krylith_array A, const krylith_array B, krylith_number beta,
                                  krylith_array C) {
    return routine(__func__, config, {"hemm", {side, uplo}, number(alpha), number(beta)},
                   {{"A", A}, {"B", B}}, {{"C", C}});
}

krylith_status krylith_tiled_syrk(krylith_config config, char uplo, char op, krylith_number alpha,
                                  const krylith_array A, krylith_number beta, krylith_array C) {
    return routine(__func__, config, {"syrk", {uplo, op}, number(alpha), number(beta)}, {{"A", A}},
                   {{"C", C}});
}

krylith_status krylith_tiled_herk(krylith_config config, char uplo, char op, krylith_number alpha,
                                  const krylith_array A, krylith_number beta, krylith_array C) {
    return routine(__func__, config, {"herk", {uplo, op}, number(alpha), number(beta)}, {{"A", A}},
                   {{"C", C}});
}

krylith_status krylith_tiled_syr2k(krylith_config config, char uplo, char op, krylith_number alpha,
                                   const krylith_array A, const krylith_array B,
                                   krylith_number beta, krylith_array C) {
    return routine(__func__, config, {"syr2k", {uplo, op}, number(alpha), number(beta)},
                   {{"A", A}, {"B", B}}, {{"C", C}});
}

krylith_status krylith_tiled_her2k(krylith_config config, char uplo, char op, krylith_number alpha,
                                   const krylith_array A, const krylith_array B,
                                   krylith_number beta, krylith_array C) {
    return routine(__func__, config, {"her2k", {uplo, op}, number(alpha), number(beta)},
                   {{"A", A}, {"B", B}}, {{"C", C}});
}

krylith_status krylith_tiled_trmm(krylith_config config, char side, char uplo, char op, char diag,
                                  krylith_number alpha, const krylith_array A, krylith_array B) {
    return routine(__func__, config, {"trmm", {side, uplo, op, diag}, number(alpha)}, {{"A", A}},
                   {{"B", B}});
}

krylith_status krylith_tiled_trsm(krylith_config config, char side, char uplo, char op, char diag,
                                  krylith_number alpha, const krylith_array A, krylith_array B) {
    return routine(__func__, config, {"trsm", {side, uplo, op, diag}, number(alpha)}, {{"A", A}},
                   {{"B", B}});
}

krylith_status krylith_tiled_potrf(krylith_config config, char uplo, krylith_array A) {
    return routine(__func__, config, {"potrf", {uplo}}, {}, {{"A", A}});
}

krylith_status krylith_tiled_potrs(krylith_config config, char uplo, const krylith_array A,
                                   krylith_array B) {
    return routine(__func__, config, {"potrs", {uplo}}, {{"A", A}}, {{"B", B}});
}

krylith_status krylith_tiled_posv(krylith_config config, char uplo, krylith_array A,
                                  krylith_array B) {
    return routine(__func__, config, {"posv", {uplo}}, {}, {{"A", A}, {"B", B}});
}

krylith_status krylith_tiled_syrkx(krylith_config config, char uplo, char op, krylith_number alpha,
                                   const krylith_array A, const krylith_array B,
                                   krylith_number beta, krylith_array C) {
    return routine(__func__, config, {"syrkx", {uplo, op}, number(alpha), number(beta)},
                   {{"A", A}, {"B", B}}, {{"C", C}});
}

krylith_status krylith_tiled_herkx(krylith_config config, char uplo, char op, krylith_number alpha,
                                   const krylith_array A, const krylith_array B,
                                   krylith_number beta, krylith_array C) {
    return routine(__func__, config, {"herkx", {uplo, op}, number(alpha), number(beta)},
                   {{"A", A}, {"B", B}}, {{"C", C}});
}

krylith_status krylith_tiled_spmm(krylith_config config, char side, char uplo, krylith_number alpha,
                                  const krylith_array packed, const krylith_array B,
                                  krylith_number beta, krylith_array C) {
    return routine(__func__, config, {"spmm", {side, uplo}, number(alpha), number(beta)},
                   {{"packed", packed}, {"B", B}}, {{"C", C}});
}

krylith_status krylith_tiled_getrf(krylith_config config, krylith_array A, krylith_indices pivots,
                                   int base) {
    return guarded(__func__, [&] {
        const IndexOutput output("pivots", pivots, std::min(A.rows, A.cols), base);
        output.write(run(config, {"getrf"}, {}, {{"A", A}}).pivots);
    });
}

krylith_status krylith_tiled_getrs(krylith_config config, char op, const krylith_array A,
                                   const krylith_indices pivots, int base, krylith_array B) {
    return guarded(__func__, [&] {
        run(config, {"getrs", {op}, 0, 0, read_indices("pivots", pivots, base)}, {{"A", A}},
            {{"B", B}});
    });
}

krylith_status krylith_tiled_gesv(krylith_config config, krylith_array A, krylith_indices pivots,
                                  int base, krylith_array B) {
    return guarded(__func__, [&] {
        const IndexOutput output("pivots", pivots, std::min(A.rows, A.cols), base);
        output.write(run(config, {"gesv"}, {}, {{"A", A}, {"B", B}}).pivots);
    });
}
