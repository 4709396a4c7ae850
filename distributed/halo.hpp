#pragma once

#include <krylith/kernels/array.hpp>

#include "distributed/ranks.hpp"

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
    Halo(std::shared_ptr<Ranks> ranks, const Space& domain, const std::vector<Index>& wanted);

    const Side& given() const { return given_; }
    const Side& received() const { return received_; }
    /// This rank's row for each element that it gives, on the device.
    const Index* given_rows() const { return given_rows_.data(); }
    std::size_t bytes() const;

    void reserve(std::size_t row_bytes);
    /// Waits for the device, and starts to send what it left in `given()`, or if `backward`, in
    /// `received()`. Work that is queued before `finish` overlaps the exchange.
    void start(std::size_t row_bytes, bool backward);
    /// Work that is queued after this finds the other side filled.
    void finish();

private:
    std::shared_ptr<Ranks> ranks_;
    Side given_, received_;
    kernels::Array<Index> given_rows_;
    std::size_t reserved_row_bytes_ = 0;
    /// Of the exchange under way.
    std::size_t row_bytes_ = 0;
    const Side* target_ = nullptr;
    std::vector<Message> sends_, receives_;
};

}  // namespace krylith::detail
