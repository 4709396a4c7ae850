#include "solvers/direct/cudss_library.hpp"

#include <dlfcn.h>

#include <cstdlib>

#include "solvers/direct/factorizer.hpp"

namespace krylith::detail {
namespace {

struct LoadedCudss {
    Cudss calls{};
    std::string obstacle;

    LoadedCudss() {
        void* library = open();
        if (library == nullptr) return;
        const auto find = [&](auto& function, const char* name) {
            function =
                reinterpret_cast<std::remove_reference_t<decltype(function)>>(dlsym(library, name));
            if (function == nullptr) obstacle = text("this cuDSS has no ", name);
        };
        find(calls.property, "cudssGetProperty");
        if (calls.property == nullptr) return;
        calls.property(MAJOR_VERSION, &calls.major);
        calls.property(MINOR_VERSION, &calls.minor);
        calls.property(PATCH_LEVEL, &calls.patch);
        // Before release 1, each minor release has another binary interface under the same name.
        if (calls.major != 1 &&
            !(calls.major == 0 && (calls.minor == 8 || (calls.minor == 7 && calls.patch >= 1)))) {
            obstacle = text("cuDSS is release ", calls.major, ".", calls.minor, ".", calls.patch,
                            ", and Krylith knows 0.7.1 to 1.x");
            return;
        }
        find(calls.create, "cudssCreate");
        find(calls.destroy, "cudssDestroy");
        find(calls.set_stream, "cudssSetStream");
        find(calls.set_memory_handler, "cudssSetDeviceMemHandler");
        find(calls.create_config, "cudssConfigCreate");
        find(calls.destroy_config, "cudssConfigDestroy");
        find(calls.set_config, "cudssConfigSet");
        find(calls.create_data, "cudssDataCreate");
        find(calls.destroy_data, "cudssDataDestroy");
        find(calls.get_data, "cudssDataGet");
        find(calls.set_data, "cudssDataSet");
        find(calls.create_dense, "cudssMatrixCreateDn");
        find(calls.set_values, "cudssMatrixSetValues");
        find(calls.destroy_matrix, "cudssMatrixDestroy");
        find(calls.execute, "cudssExecute");
        find(calls.create_csr_symbol, "cudssMatrixCreateCsr");
    }

    void* open() {
        if (const char* path = std::getenv("KRYLITH_CUDSS"); path != nullptr && path[0] != '\0') {
            void* library = dlopen(path, RTLD_NOW);
            if (library == nullptr)
                obstacle = text("KRYLITH_CUDSS could not be loaded: ", dlerror());
            return library;
        }
        for (const std::string& name :
             {cudss_hint(), std::string("libcudss.so.1"), std::string("libcudss.so.0")}) {
            if (void* library = name.empty() ? nullptr : dlopen(name.c_str(), RTLD_NOW))
                return library;
        }
        obstacle = "cuDSS was not found; install it, or name its library in KRYLITH_CUDSS";
        return nullptr;
    }

    static const LoadedCudss& instance() {
        static const LoadedCudss loaded;
        return loaded;
    }
};

}  // namespace

const std::string& cudss_obstacle() { return LoadedCudss::instance().obstacle; }

const Cudss* Cudss::loaded() {
    return cudss_obstacle().empty() ? &LoadedCudss::instance().calls : nullptr;
}

int Cudss::create_csr(void** matrix, std::int64_t order, std::int64_t entries, const void* offsets,
                      const void* columns, const void* values, cudaDataType type, MatrixType sort,
                      Triangles triangles) const {
    const auto call = [&]<class... IndexTypes>(IndexTypes... index_types) {
        return reinterpret_cast<CreateCsr<IndexTypes...>>(create_csr_symbol)(
            matrix, order, order, entries, offsets, nullptr, columns, values, index_types..., type,
            sort, triangles, from_zero);
    };
    // From 0.8 on, the offsets have a type of their own.
    return is_0_7() ? call(CUDA_R_32I) : call(CUDA_R_32I, CUDA_R_32I);
}

}  // namespace krylith::detail
