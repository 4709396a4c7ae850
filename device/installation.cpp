#include <krylith/installation.hpp>

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "device/backend.hpp"

namespace krylith::detail {
namespace {

bool user_hides_gpus() {
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    return visible != nullptr && (visible[0] == '\0' || visible[0] == '-');
}

}  // namespace

Installation& Installation::own() {
    static Installation installation;
    return installation;
}

void* open_library(std::initializer_list<std::string> names) {
    std::vector<std::string> candidates;
    for (const auto& [name, path] : Installation::own().libraries) {
        for (const std::string& wanted : names) {
            if (name.starts_with(wanted)) candidates.push_back(path);
        }
    }
    candidates.insert(candidates.end(), names);
    for (const std::string& candidate : candidates) {
        if (void* library = dlopen(candidate.c_str(), RTLD_NOW)) return library;
    }
    return nullptr;
}

bool has_nvidia_card(const std::string& pci_devices) {
    std::error_code absent;
    for (const auto& entry : std::filesystem::directory_iterator(pci_devices, absent)) {
        std::string vendor, kind;
        std::ifstream(entry.path() / "vendor") >> vendor;
        std::ifstream(entry.path() / "class") >> kind;
        if (vendor == "0x10de" && kind.starts_with("0x03")) return true;
    }
    return false;
}

GpuCount count_gpus() {
    const CudaDevices found = find_cuda_devices();
    if (found.obstacle.empty()) return {found.count, ""};
    // Without a driver to ask, only the hardware shows whether the user expects a GPU.
    static const bool has_card = has_nvidia_card();
    if (user_hides_gpus() || !(found.has_driver || has_card)) return {};
    return {0, "the GPU cannot be used, so work runs on the host: " + found.obstacle};
}

}  // namespace krylith::detail
