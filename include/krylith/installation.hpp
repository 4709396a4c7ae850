#pragma once

#include <initializer_list>
#include <string>
#include <vector>

// Internal: what Krylith finds only at run time, which is GPUs and some libraries.
namespace krylith::detail {

/// A package manager may put libraries where the dynamic loader does not look.
struct Installation {
    struct Library {
        /// It starts with the name that the loader would know it by.
        std::string name;
        std::string path;
    };
    std::vector<Library> libraries;
    /// How users get NVIDIA's libraries.
    std::string gpu_remedy = "install it where the dynamic loader looks";

    /// Set it before any other call.
    static Installation& own();
};

/// Null if neither the installation nor the loader has a library by any of these names.
void* open_library(std::initializer_list<std::string> names);

struct GpuCount {
    int usable = 0;
    /// Where none is usable though the machine has one, a sentence that says why, and what to do.
    std::string warning;
};
GpuCount count_gpus();

/// Whether Linux lists a graphics or compute card of NVIDIA's in that folder. It needs no driver.
bool has_nvidia_card(const std::string& pci_devices = "/sys/bus/pci/devices");

}  // namespace krylith::detail
