#include <krylith/snapshot.hpp>

#include "device/total.hpp"

namespace krylith::detail {
namespace {

struct WordsDiffer {
    const std::uint32_t *first, *second;
    KRYLITH_FUNCTION Index operator()(Index k) const { return Index{first[k] != second[k]}; }
};

}  // namespace

Snapshot::Snapshot(const Device& device, const void* memory, std::size_t bytes)
    : copy_(device, static_cast<Index>(bytes), 1) {
    copy_within(device, copy_.data(), memory, bytes);
}

bool Snapshot::equals(const void* memory, std::size_t bytes) const {
    const WordsDiffer differ{static_cast<const std::uint32_t*>(memory),
                             static_cast<const std::uint32_t*>(copy_.data())};
    return bytes == copy_.bytes() &&
           total(copy_.device(), static_cast<Index>(bytes / 4), differ) == 0;
}

}  // namespace krylith::detail
