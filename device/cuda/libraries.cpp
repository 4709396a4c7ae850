#include <krylith/cuda_libraries.hpp>

#include <dlfcn.h>

#include <krylith/installation.hpp>

namespace krylith::detail {
namespace {

struct VendorLibraries {
    std::vector<void*> handles;
    std::string obstacle;

    VendorLibraries() {
        for (const std::string& name :
             {text("libcublas.so.", CUBLAS_VER_MAJOR), text("libcusparse.so.", CUSPARSE_VER_MAJOR),
              text("libcusolver.so.", CUSOLVER_VER_MAJOR)}) {
            // A copy that CuPy or PyTorch has loaded comes first, since parts of two do not mix.
            void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_NOLOAD);
            if (handle == nullptr) handle = open_library({name});
            if (handle == nullptr) {
                obstacle = text(name, " of CUDA ", CUDART_VERSION / 1000, " could not be loaded; ",
                                Installation::own().gpu_remedy);
                return;
            }
            handles.push_back(handle);
        }
    }

    /// It is never destroyed, since static objects may still release their handles at exit.
    static const VendorLibraries& loaded() {
        static const auto* const libraries = new VendorLibraries;
        return *libraries;
    }
};

}  // namespace

const std::string& vendor_obstacle() { return VendorLibraries::loaded().obstacle; }

void* vendor_function(const char* name) {
    for (void* library : VendorLibraries::loaded().handles) {
        if (void* function = dlsym(library, name)) return function;
    }
    throw Error(Error::Kind::device, vendor_obstacle().empty()
                                         ? text("NVIDIA's libraries are too old: they lack ", name)
                                         : vendor_obstacle());
}

}  // namespace krylith::detail
