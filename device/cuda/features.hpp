#pragma once

#include <string>

namespace krylith::detail {

/// The optional parts of CUDA that a device uses. It gives the same bits without them.
struct GpuFeatures {
    bool graphs = true, programmatic_launch = true, pools = true;

    /// Those that the card and its driver have, less those that KRYLITH_DISABLE names.
    static GpuFeatures of(int ordinal);
    /// For the device's name, such as ", no graphs, no pools".
    std::string describe_absent() const;
};

}  // namespace krylith::detail
