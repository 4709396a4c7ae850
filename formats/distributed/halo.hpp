#pragma once

#include <krylith/kernels/array.hpp>
#include <krylith/view.hpp>

#include "device/backend.hpp"
#include "formats/distributed/network.hpp"

namespace krylith::detail {

/// The exchange of those elements of x that other ranks' rows need. Both sides hold them row by
/// row, so that what belongs to one neighbour is one message for any count of columns.
class Halo {
public:
    /// A neighbour's part of one side.
    struct Run {
        int rank;
        Index first, count;
    };

    /// The elements that this rank gives, or those that it gets.
    class Side {
    public:
        explicit Side(const Device& device) : on_device_(device) {}

        Index size() const { return runs.empty() ? 0 : runs.back().first + runs.back().count; }
        char* data() const { return on_device_.data(); }
        template <Scalar T>
        View<T> view(Index columns) const {
            return {Unchecked{},
                    on_device_.device(),
                    reinterpret_cast<T*>(on_device_.data()),
                    size(),
                    columns,
                    columns,
                    1};
        }

        std::vector<Run> runs;

    private:
        friend class Halo;
        char* for_mpi() const {
            return pinned_ ? static_cast<char*>(pinned_.get()) : on_device_.data();
        }

        kernels::Array<char> on_device_;
        std::shared_ptr<void> pinned_;
    };

    /// `wanted` are other ranks' rows of `domain`, in ascending order. Collective.
    Halo(const Space& domain, const std::vector<Index>& wanted);

    const Side& given() const { return given_; }
    const Side& received() const { return received_; }
    /// This rank's row for each element that it gives, on the device.
    const Index* given_rows() const { return given_rows_.data(); }
    std::size_t bytes() const;

    void reserve(std::size_t row_bytes);
    /// Sends what the work queued so far leaves in `given()`, or if `backward`, in `received()`.
    /// What `meanwhile` queues overlaps the exchange, and later work finds the other side filled.
    void exchange(std::size_t row_bytes, bool backward, const std::function<void()>& meanwhile);
    /// Between arrays on the host that have a list for each element: `given_starts` and
    /// `received_starts` say where those begin, in items. Without them each list is one item.
    void exchange_lists(const void* given, std::span<const Index> given_starts, void* received,
                        std::span<const Index> received_starts, std::size_t item_bytes);

private:
    Space domain_;
    Side given_, received_;
    kernels::Array<Index> given_rows_;
    std::size_t reserved_row_bytes_ = 0;
    std::unique_ptr<Marker> packed_;
    std::vector<Message> sends_, receives_;
};

}  // namespace krylith::detail
