#include <algorithm>
#include <fstream>

#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"

namespace krylith::test {
namespace {

namespace fs = std::filesystem;

using Names = std::vector<std::string>;

/// From the bottom up: each layer's folder, and the starts of the names of its public headers.
const std::vector<std::pair<std::string, Names>> layers{
    {"device",
     {"version", "types", "error", "device", "space", "buffer", "interruption", "installation",
      "cuda", "kernels/"}},
    {"vectors",
     {"view", "multivector", "algebra", "operator", "compose", "composite", "snapshot",
      "kernels/elements", "kernels.hpp"}},
    {"blas", {"blas", "lapack"}},
    {"formats", {"arrays", "matrix", "formats", "sparse_algebra", "derived"}},
    {"solvers",
     {"solve", "config", "inputs", "kind", "method", "krylov", "preconditioners", "multigrid",
      "direct", "batch", "findings", "eigen", "kokkos"}},
    {"io", {"market", "output_file", "pictures"}},
    {"tiled", {"tiled", "krylith.hpp"}},
    {"distributed", {"mpi", "eigen/mpi"}},
    {"bindings", {"c/", "petsc"}},
    {"bench", {"bench"}},
    {"cli", {}}};

/// -1 for a header from outside the project.
int layer_of(const std::string& name) {
    int found = -1;
    for (int layer = 0; layer < std::ssize(layers); ++layer) {
        if (name.starts_with(layers[layer].first + "/")) found = layer;
        for (const std::string& header : layers[layer].second) {
            if (name.starts_with("krylith/" + header)) found = layer;
        }
    }
    return found;
}

bool starts_with_any(const std::string& name, const Names& starts) {
    return std::any_of(starts.begin(), starts.end(),
                       [&](const std::string& start) { return name.starts_with(start); });
}

/// Calls `visit(file, included)`, with both named as an #include would name them.
void visit_includes(const fs::path& root, const std::string& folder,
                    const std::function<void(const std::string&, const std::string&)>& visit) {
    for (const auto& entry : fs::recursive_directory_iterator(root / folder)) {
        if (!entry.is_regular_file()) continue;
        const std::string file = entry.path().lexically_relative(root);
        std::ifstream text(entry.path());
        for (std::string line; std::getline(text, line);) {
            if (!line.starts_with("#include ")) continue;
            const std::string included = line.substr(10, line.find_first_of("\">", 10) - 10);
            CAPTURE(file, included);
            visit(file, included);
        }
    }
}

TEST_CASE("a folder includes only from itself and those below it", "[layout]") {
    for (const auto& layer : layers) {
        visit_includes(KRYLITH_SOURCE, layer.first, [](const auto& file, const auto& included) {
            CHECK(layer_of(included) <= layer_of(file));
            if (included.starts_with("Kokkos")) {
                CHECK(starts_with_any(file, {"device/host/", "cli/host_runtime"}));
            }
            if (layer_of(file) >= layer_of("bindings/")) {
                CHECK_FALSE(
                    starts_with_any(included, {"device/", "vectors/", "blas/", "formats/",
                                               "solvers/", "io/", "tiled/", "distributed/"}));
            }
            if (layer_of(file) < layer_of("distributed/")) CHECK_FALSE(included.starts_with("mpi"));
            if (file.starts_with("solvers/krylov/")) {
                CHECK(layer_of(included) != layer_of("formats/"));
            }
        });
    }
}

TEST_CASE("public headers keep the order, and other libraries to the opt-in ones", "[layout]") {
    const Names opt_in{"krylith/eigen.",  "krylith/eigen/", "krylith/cuda",
                       "krylith/kernels", "krylith/kokkos", "krylith/method",
                       "krylith/kind",    "krylith/mpi",    "krylith/petsc"};
    visit_includes(
        KRYLITH_SOURCE "/include", "krylith", [&](const auto& file, const auto& included) {
            CHECK(layer_of(file) >= std::max(0, layer_of(included)));
            CHECK((layer_of(included) < 0 || included.starts_with("krylith/")));
            if (starts_with_any(file, opt_in)) return;
            CHECK_FALSE(starts_with_any(included, opt_in));
            CHECK_FALSE(starts_with_any(included, {"Eigen", "Kokkos", "cuda", "cublas", "cusolver",
                                                   "cusparse", "cblas", "zlib", "mpi", "petsc"}));
        });
}

}  // namespace
}  // namespace krylith::test
