#pragma once

#include <krylith/space.hpp>

// What matrices need of the ranks that share a space. distributed/ supplies it, so nothing here
// knows MPI. Every rank makes each call; in one process, none communicates.
namespace krylith::detail {

/// Bytes that go to another rank, or come from one.
struct Message {
    int rank;
    void* data;
    std::size_t bytes;
};

class Network : public Communicator {
public:
    /// The space is distributed.
    static Network& of(const Space& space) {
        return static_cast<Network&>(*space.distribution()->communicator);
    }

    /// Whether messages may lie in the device's own memory.
    virtual bool reaches_device() const = 0;
    virtual Index sum(Index own) = 0;
    /// Item k is rank k's.
    virtual std::vector<Index> from_each(Index own) = 0;
    /// Item k goes to rank k, and item k of the result comes from it.
    virtual std::vector<Index> all_to_all(const std::vector<Index>& items) = 0;
    /// The memory of both lists is in use until `finish_exchange`.
    virtual void start_exchange(std::span<const Message> sends,
                                std::span<const Message> receives) = 0;
    virtual void finish_exchange() = 0;

    /// List k goes to rank k, and list k of the result comes from it.
    std::vector<std::vector<Index>> swap_lists(std::vector<std::vector<Index>> lists);
};

/// For text that all ranks must have alike.
inline Alike checksum(const char* name, const std::string& words) {
    return {name, static_cast<double>(std::hash<std::string>()(words) % 1'000'000)};
}

Index sum_over(const Space& space, Index own);
Index largest_over(const Space& space, Index own);
/// Another space on the same ranks.
Space space_beside(const Space& model, Index own_rows);

// These do not communicate.
/// Another space on the same ranks, in which each rank's first row is `moved(rank)`. It is also
/// asked for the end, as the rank after the last.
Space space_with_starts(const Space& model, const std::function<Index(int rank)>& moved);
/// The first row of a rank, or the end for the rank after the last.
Index start_of(const Space& space, int rank);
int rank_count(const Space& space);
int owner_of(const Space& space, Index row);
/// Those that have rows.
int busy_ranks(const Space& space);
inline bool is_on_one_rank(const Space& space) { return busy_ranks(space) <= 1; }

}  // namespace krylith::detail
