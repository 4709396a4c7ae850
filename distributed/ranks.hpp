#pragma once

#include <krylith/mpi.hpp>

#include "formats/distributed/network.hpp"

namespace krylith::detail {

/// Our copy of a communicator. Every MPI call of the library is here.
class Ranks final : public Network, public std::enable_shared_from_this<Ranks> {
public:
    /// `open` gives this rank's device, and may fail on some.
    Ranks(MPI_Comm comm, const std::function<Device()>& open,
          const mpi::CommunicatorOptions& options);

    int rank() const { return rank_; }
    int size() const { return size_; }
    const Device& device() const { return *device_; }
    Space space(Index own_rows);

    bool reaches_device() const override { return reaches_device_; }
    Index sum(Index own) override;
    std::vector<Index> from_each(Index own) override;
    std::vector<Index> all_to_all(const std::vector<Index>& items) override;
    void start_exchange(std::span<const Message> sends, std::span<const Message> receives) override;
    void finish_exchange() override;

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

    /// Comes before all communication. Inside a step of `agree`, a rank that has failed is waiting
    /// at the step's end, and this meets it there.
    void meet_failed_ranks();
    void compare(const char* call, std::span<const Alike> figures,
                 const std::optional<Error>& error);
    MPI_Datatype term_type(std::size_t bytes);
    [[noreturn]] void throw_error_of(int failed, const std::optional<Error>& own);

    Handles mpi_;
    int rank_ = 0, size_ = 1, open_steps_ = 0;
    std::optional<Device> device_;
    bool reaches_device_ = false;
    std::shared_ptr<void> room_;
    std::size_t room_bytes_ = 0;
    std::vector<MPI_Request> requests_;
};

}  // namespace krylith::detail
