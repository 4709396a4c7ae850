#include "device/cuda/features.hpp"

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include <krylith/cuda.hpp>

namespace krylith::detail {
namespace {

constexpr std::pair<const char*, bool GpuFeatures::*> feature_names[] = {
    {"graphs", &GpuFeatures::graphs},
    {"programmatic-launch", &GpuFeatures::programmatic_launch},
    {"pools", &GpuFeatures::pools},
    {"fast-doubles", &GpuFeatures::fast_doubles}};

}  // namespace

GpuFeatures GpuFeatures::of(int ordinal) {
    int driver = 0, has_pools = 0, double_cost = 0;
    cuda::check(cudaDriverGetVersion(&driver), "cudaDriverGetVersion");
    cuda::check(cudaDeviceGetAttribute(&has_pools, cudaDevAttrMemoryPoolsSupported, ordinal),
                "cudaDeviceGetAttribute");
    cuda::check(
        cudaDeviceGetAttribute(&double_cost, cudaDevAttrSingleToDoublePrecisionPerfRatio, ordinal),
        "cudaDeviceGetAttribute");
    // CUDA 12's runtime starts on any driver of CUDA 12, but loops in graphs came with 12.4.
    GpuFeatures features{
        .graphs = driver >= 12040, .pools = has_pools != 0, .fast_doubles = double_cost <= 4};

    const char* variable = std::getenv("KRYLITH_DISABLE");
    std::istringstream words(variable != nullptr ? variable : "");
    for (std::string word; std::getline(words >> std::ws, word, ',');) {
        const auto* named = std::find_if(std::begin(feature_names), std::end(feature_names),
                                         [&](const auto& entry) { return word == entry.first; });
        if (named == std::end(feature_names)) {
            refuse("KRYLITH_DISABLE names '", word,
                   "'; expected some of graphs, programmatic-launch, pools and fast-doubles, with "
                   "commas between");
        }
        features.*named->second = false;
    }
    return features;
}

std::string GpuFeatures::describe_absent() const {
    std::string absent;
    for (const auto& [name, member] : feature_names) {
        if (!(this->*member)) absent += text(", no ", name);
    }
    return absent;
}

}  // namespace krylith::detail
