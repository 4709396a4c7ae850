#pragma once

#include <krylith/kernels/array.hpp>
#include <krylith/kernels/number.hpp>

// Index arrays, and the scan and sort that sparse formats are built with.
namespace krylith::detail {

/// 32- or 64-bit indices, as a kernel sees them. Set-up code pays a branch for each access, and
/// is compiled once for both widths.
struct IndexPointer {
    void* data;
    bool wide;

    KRYLITH_FUNCTION Index operator[](Index k) const {
        return wide ? static_cast<const std::int64_t*>(data)[k]
                    : static_cast<const std::int32_t*>(data)[k];
    }
    KRYLITH_FUNCTION void set(Index k, Index value) const {
        if (wide) {
            static_cast<std::int64_t*>(data)[k] = value;
        } else {
            static_cast<std::int32_t*>(data)[k] = static_cast<std::int32_t>(value);
        }
    }
    /// The first position in [first, last) that holds `value` or more; the range is sorted.
    KRYLITH_FUNCTION Index lower_bound(Index first, Index last, Index value) const {
        while (first < last) {
            const Index middle = first + (last - first) / 2;
            if ((*this)[middle] < value) {
                first = middle + 1;
            } else {
                last = middle;
            }
        }
        return first;
    }
};

/// A pass for to[first + k] = from[k] + addend, between any widths.
struct CopyIndices {
    IndexPointer from, to;
    Index first = 0, addend = 0;
    KRYLITH_FUNCTION void operator()(Index k) const { to.set(first + k, from[k] + addend); }
};

/// A pass for to[k] = from[positions[k]].
struct PickIndices {
    IndexPointer from, positions, to;
    KRYLITH_FUNCTION void operator()(Index k) const { to.set(k, from[positions[k]]); }
};

/// Leaves a margin below 2^31, near which cuSPARSE's 32-bit kernels overflow.
constexpr bool needs_wide_indices(Index largest) { return largest > (Index{1} << 31) - (1 << 24); }

class IndexArray {
public:
    explicit IndexArray(const Device& device, Index size = 0, bool wide = false)
        : buffer_(device, size, wide ? 8 : 4), wide_(wide) {}

    IndexArray(Buffer buffer, bool wide) : buffer_(std::move(buffer)), wide_(wide) {}

    const Device& device() const { return buffer_.device(); }
    bool wide() const { return wide_; }
    Index size() const { return static_cast<Index>(bytes() / (wide_ ? 8 : 4)); }
    std::size_t bytes() const { return buffer_.bytes(); }
    void* data() const { return buffer_.data(); }
    IndexPointer pointer() const { return {data(), wide_}; }
    /// These two wait for the device.
    Index read(Index position) const;
    std::vector<Index> to_host() const;
    IndexArray clone() const {
        IndexArray copy(device(), size(), wide_);
        copy_within(device(), copy.data(), data(), bytes());
        return copy;
    }

private:
    Buffer buffer_;
    bool wide_;
};

/// Replaces each count by the sum of those before it, and returns the last sum. The last count is
/// only room for that total.
Index counts_to_offsets(kernels::Array<Index>& counts);

/// Sorts both arrays, which have one width, by `keys`, which lie in [0, key_limit). Stable.
void sort_by_key(IndexArray& keys, IndexArray& payload, Index key_limit);

Index scan_on_cuda(kernels::Array<Index>& counts);
void sort_on_cuda(IndexArray& keys, IndexArray& payload, int key_bits);

}  // namespace krylith::detail
