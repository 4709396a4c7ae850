#pragma once

#include <filesystem>
#include <vector>

#include <krylith/view.hpp>

namespace krylith {
namespace detail {
class Crew;
}

namespace tiled {

/// A device, and the most memory that a routine may use on it, the vendor's workspace included.
struct Worker {
    Worker(Device device, std::size_t cap_bytes = 0)
        : device(std::move(device)), cap_bytes(cap_bytes) {}
    Device device;
    /// 0 for 80% of what is free when the context is made, or on the host 1 GiB; a device that is
    /// listed several times shares that out.
    std::size_t cap_bytes;
};

struct Config {
    /// Each gets the same share of the tiles. Empty for `Device::best()`.
    std::vector<Worker> devices{};
    /// The rows and columns of a tile; 0 to choose from the sizes and the caps.
    Index tile = 0;
    /// Each routine writes a Chrome trace here, unless it is empty.
    std::filesystem::path timeline{};
};

/// What the last routine did.
struct Usage {
    Index tile = 0;
    std::size_t uploaded_bytes = 0, downloaded_bytes = 0;
};

/// A shared handle to a configuration, with its copy streams and staging buffers. A routine takes a
/// `Config` too, and then sets those up for the one call. One thread at a time may use it.
class Context {
public:
    Context(const Config& config = {});
    Usage usage() const;
    detail::Crew& crew() const { return *crew_; }

private:
    std::shared_ptr<detail::Crew> crew_;
};

/// A matrix in the caller's host memory, pageable or pinned.
template <class Element>
class HostArray {
public:
    using value_type = std::remove_const_t<Element>;
    static_assert(Scalar<value_type>);

    /// Column-major, with leading dimension `ld`.
    HostArray(Element* data, Index rows, Index cols, Index ld)
        : layout_{data, rows, cols, 1, ld, sizeof(Element)} {}
    HostArray(Element* data, Index rows, Index cols) : HostArray(data, rows, cols, rows) {}
    template <std::same_as<value_type> Writable>
    HostArray(const HostArray<Writable>& other) : layout_(other.footprint()) {}
    // NOLINTBEGIN(bugprone-forwarding-reference-overload): both are constrained.
    /// An Eigen matrix, map or block.
    template <class E>
    HostArray(E&& eigen) requires requires {
        { eigen.data() } -> std::convertible_to<Element*>;
        eigen.colStride();
    } : layout_{eigen.data(),      eigen.rows(),      eigen.cols(),
                eigen.rowStride(), eigen.colStride(), sizeof(Element)} {
    }
    /// A view or a multivector on the host.
    template <Readable V>
    HostArray(V&& view) requires std::convertible_to<V&, View<Element>>
        : layout_(View<Element>(view).footprint()) {
        if (view.device().is_cuda())
            detail::refuse("HostArray: the view is on ", view.device().name(),
                           "; expected the host");
    }
    // NOLINTEND(bugprone-forwarding-reference-overload)

    const detail::Footprint& footprint() const { return layout_; }

private:
    detail::Footprint layout_;
};

}  // namespace tiled
}  // namespace krylith
