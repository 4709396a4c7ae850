#include "solvers/direct/cudss_library.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include <krylith/installation.hpp>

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
        if (calls.major != 1) {
            obstacle = text("cuDSS is release ", calls.major, ".", calls.minor, ".", calls.patch,
                            ", and Krylith needs release 1");
            return;
        }
        if (Dl_info file{}; dladdr(reinterpret_cast<void*>(calls.property), &file) != 0)
            calls.threading_layer = std::filesystem::path(file.dli_fname)
                                        .replace_filename("libcudss_mtlayer_gomp.so.1");
        // cuDSS unloads the layer with each handle, which would pull OpenMP from under its threads.
        if (dlopen(calls.threading_layer.c_str(), RTLD_NOW | RTLD_NODELETE) == nullptr)
            calls.threading_layer.clear();
        find(calls.set_threading_layer, "cudssSetThreadingLayer");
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
        find(calls.create_csr, "cudssMatrixCreateCsr");
    }

    void* open() {
        if (const char* path = std::getenv("KRYLITH_CUDSS"); path != nullptr && path[0] != '\0') {
            void* library = dlopen(path, RTLD_NOW);
            if (library == nullptr)
                obstacle = text("KRYLITH_CUDSS could not be loaded: ", dlerror());
            return library;
        }
        if (void* library = open_library({"libcudss.so.1"})) return library;
        obstacle = text("cuDSS 1 was not found; name its library in KRYLITH_CUDSS, or ",
                        Installation::own().gpu_remedy);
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

}  // namespace krylith::detail
