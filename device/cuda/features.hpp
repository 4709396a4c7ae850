#pragma once

#include <string>

namespace krylith::detail {

/// The optional parts of CUDA that a device uses. It gives the same bits without the first three.
struct GpuFeatures {
    bool graphs = true, programmatic_launch = true, pools = true;
    /// A double takes at most 4 times as long as a float.
    bool fast_doubles = true;

    /// Those that the card and its driver have, less those that KRYLITH_DISABLE names.
    static GpuFeatures of(int ordinal);
    /// For the device's name, such as ", no graphs, no pools".
    std::string describe_absent() const;
};

}  // namespace krylith::detail
