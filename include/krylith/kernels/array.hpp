#pragma once

#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include <krylith/buffer.hpp>

namespace krylith::kernels {

/// Uninitialised device memory for `size` items: device scalars, a method's state, indices.
template <class Item>
class Array {
    static_assert(std::is_trivially_copyable_v<Item>);

public:
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the items may be pointers.
    explicit Array(const Device& device, Index size = 0) : buffer_(device, size, sizeof(Item)) {}
    explicit Array(detail::Buffer buffer) : buffer_(std::move(buffer)) {}
    Array(const Device& device, std::span<const Item> items)
        : Array(device, static_cast<Index>(items.size())) {
        detail::upload(device, {data(), items.data(), bytes()});
    }

    const Device& device() const { return buffer_.device(); }
    Item* data() const { return static_cast<Item*>(buffer_.data()); }
    Index size() const { return static_cast<Index>(bytes() / sizeof(Item)); }
    std::size_t bytes() const { return buffer_.bytes(); }

    /// Sets every byte to zero.
    void clear() { detail::clear(device(), data(), bytes()); }
    Array clone() const {
        Array copy(device(), size());
        detail::copy_within(device(), copy.data(), data(), bytes());
        return copy;
    }
    /// Waits for the device, as `to_host` does.
    Item read(Index position) const {
        Item item;
        detail::download(device(), {&item, data() + position, sizeof(Item)});
        return item;
    }
    std::vector<Item> to_host() const {
        std::vector<Item> items(bytes() / sizeof(Item));
        detail::download(device(), {items.data(), data(), bytes()});
        return items;
    }

private:
    detail::Buffer buffer_;
};

/// Zeroed host memory that the device's kernels can reach while they run: for progress, a stop
/// flag or results. Both sides use the same address.
std::shared_ptr<void> allocate_mapped(const Device& device, std::size_t bytes);

}  // namespace krylith::kernels
