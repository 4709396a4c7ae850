#pragma once

#include <krylith/mpi.hpp>

namespace krylith::detail {

/// Bytes that go to another rank, or come from one.
struct Message {
    int rank;
    void* data;
    std::size_t bytes;
};

/// Our copy of a communicator. Every MPI call of the library is here.
class Ranks final : public Peers, public std::enable_shared_from_this<Ranks> {
public:
    /// `open` gives this rank's device, and may fail on some.
    Ranks(MPI_Comm comm, const std::function<Device()>& open,
          const mpi::CommunicatorOptions& options);

    int rank() const { return rank_; }
    int size() const { return size_; }
    const Device& device() const { return *device_; }
    /// Whether MPI can take the device's own memory.
    bool reaches_device() const { return reaches_device_; }

    Space space(Index own_rows);
    Index sum(Index own);
    /// Item k goes to rank k, and item k of the result comes from it.
    std::vector<Index> all_to_all(const std::vector<Index>& items);

    /// The memory of both lists is in use until `finish_exchange`.
    void start_exchange(std::span<const Message> sends, std::span<const Message> receives);
    void finish_exchange();

    void* room(std::size_t bytes) override;
    void combine(Index count, std::size_t term_bytes, Add add) override;
    void agree(const char* call, std::span<const Alike> figures,
               const std::function<void()>& step) override;
    bool any(bool own) override { return sum(own ? 1 : 0) > 0; }

private:
    /// The caller may end MPI before our objects go.
    struct Handles {
        MPI_Comm comm = MPI_COMM_NULL;
        MPI_Op add_terms = MPI_OP_NULL;
        std::vector<std::pair<std::size_t, MPI_Datatype>> term_types;
        ~Handles();
    };

    MPI_Datatype term_type(std::size_t bytes);
    [[noreturn]] void throw_error_of(int failed, const std::optional<Error>& own);

    Handles mpi_;
    int rank_ = 0, size_ = 1;
    std::optional<Device> device_;
    bool reaches_device_ = false;
    std::shared_ptr<void> room_;
    std::size_t room_bytes_ = 0;
    std::vector<MPI_Request> requests_;
};

}  // namespace krylith::detail
