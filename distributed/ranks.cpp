#include "distributed/ranks.hpp"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

#include <algorithm>
#include <array>
#include <cstring>
#include <iomanip>
#include <numeric>

#include <krylith/kernels/array.hpp>

namespace krylith::detail {
namespace {

void check_mpi(int code, const char* call) {
    if (code == MPI_SUCCESS) return;
    char cause[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(code, cause, &length);
    throw Error(Error::Kind::device, text(call, " failed: ", cause));
}

bool mpi_is_running() {
    int started = 0, ended = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    return started != 0 && ended == 0;
}

void require_usable(MPI_Comm comm) {
    if (!mpi_is_running()) refuse("MPI is not running; call MPI_Init first");
    if (comm == MPI_COMM_NULL) refuse("the communicator is MPI_COMM_NULL");
}

bool mpi_is_cuda_aware() {
#ifdef OMPI_HAVE_MPI_EXT_CUDA
    return MPIX_Query_cuda_support() != 0;
#else
    return false;
#endif
}

/// MPI gives an operation no context, so the addition of the reduction under way waits here.
thread_local struct {
    Communicator::Add add;
    std::size_t bytes;
} term_kind;

void add_terms(void* earlier, void* later, int* count,  // NOLINT(*-non-const-parameter)
               MPI_Datatype* /*type*/) {
    for (std::size_t at = 0; at < *count * term_kind.bytes; at += term_kind.bytes)
        term_kind.add(static_cast<char*>(later) + at, static_cast<char*>(earlier) + at);
}

/// One that all ranks have thrown together.
struct SharedError : Error {
    using Error::Error;
};

/// Those that only this rank may know of.
std::optional<Error> error_of(const std::function<void()>& step) {
    try {
        step();
    } catch (const SharedError&) {
        throw;
    } catch (const Error& error) {
        return error;
    } catch (const std::bad_alloc&) {
        return Error(Error::Kind::out_of_memory, "out of memory on the host");
    } catch (const std::exception& error) {
        return Error(Error::Kind::bad_input, error.what());
    } catch (...) {
        return Error(Error::Kind::bad_input, "an exception that is no std::exception was thrown");
    }
    return std::nullopt;
}

}  // namespace

Ranks::Handles::~Handles() {
    if (!mpi_is_running()) return;
    for (auto& [bytes, type] : term_types) MPI_Type_free(&type);
    if (add_terms != MPI_OP_NULL) MPI_Op_free(&add_terms);
    if (comm != MPI_COMM_NULL) MPI_Comm_free(&comm);
}

Ranks::Ranks(MPI_Comm comm, const std::function<Device()>& open,
             const mpi::CommunicatorOptions& options) {
    require_usable(comm);
    check_mpi(MPI_Comm_dup(comm, &mpi_.comm), "MPI_Comm_dup");
    MPI_Comm_set_errhandler(mpi_.comm, MPI_ERRORS_RETURN);
    MPI_Comm_rank(mpi_.comm, &rank_);
    MPI_Comm_size(mpi_.comm, &size_);
    // Not commutative, so that the order of a sum does not depend on who arrives first.
    check_mpi(MPI_Op_create(add_terms, 0, &mpi_.add_terms), "MPI_Op_create");
    Ranks::agree("", {}, [&] { device_ = open(); });
    // Each rank repeats a solver's scalar steps, and a CPU and a GPU would round them differently.
    if (const Index gpus = sum(device_->is_cuda() ? 1 : 0); gpus != 0 && gpus != size_)
        refuse("Communicator: ", gpus, " of ", size_, " ranks have a GPU; expected all or none");
    reaches_device_ = !device_->is_cuda() || options.cuda_aware.value_or(mpi_is_cuda_aware());
}

Space Ranks::space(Index own_rows) {
    agree("", {}, [&] { Space(device(), own_rows); });
    if (size_ == 1) return {device(), own_rows};
    std::vector<Index> starts = from_each(own_rows);
    starts.insert(starts.begin(), 0);
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    return {device(), own_rows,
            std::make_shared<Distribution>(Distribution{shared_from_this(), std::move(starts),
                                                        static_cast<std::size_t>(rank_)})};
}

Index Ranks::sum(Index own) {
    meet_failed_ranks();
    check_mpi(MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_INT64_T, MPI_SUM, mpi_.comm),
              "MPI_Allreduce");
    return own;
}

std::vector<Index> Ranks::from_each(Index own) {
    std::vector<Index> all(size_);
    meet_failed_ranks();
    check_mpi(MPI_Allgather(&own, 1, MPI_INT64_T, all.data(), 1, MPI_INT64_T, mpi_.comm),
              "MPI_Allgather");
    return all;
}

std::vector<Index> Ranks::all_to_all(const std::vector<Index>& items) {
    std::vector<Index> received(items.size());
    meet_failed_ranks();
    check_mpi(
        MPI_Alltoall(items.data(), 1, MPI_INT64_T, received.data(), 1, MPI_INT64_T, mpi_.comm),
        "MPI_Alltoall");
    return received;
}

void Ranks::start_exchange(std::span<const Message> sends, std::span<const Message> receives) {
    const auto post = [&](std::span<const Message> messages, auto call, const char* name) {
        // MPI counts in 32 bits.
        constexpr std::size_t longest = std::size_t{1} << 30;
        for (const auto& [rank, data, bytes] : messages) {
            for (std::size_t at = 0; at < bytes; at += longest) {
                check_mpi(call(static_cast<char*>(data) + at,
                               static_cast<int>(std::min(longest, bytes - at)), MPI_BYTE, rank, 0,
                               mpi_.comm, &requests_.emplace_back()),
                          name);
            }
        }
    };
    meet_failed_ranks();
    post(receives, MPI_Irecv, "MPI_Irecv");
    post(sends, MPI_Isend, "MPI_Isend");
}

void Ranks::finish_exchange() {
    const int code =
        MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
    requests_.clear();
    check_mpi(code, "MPI_Waitall");
}

void* Ranks::room(std::size_t bytes) {
    if (bytes > room_bytes_) {
        // All ranks come here in the same reduction, and all keep their old room if one fails.
        bytes = std::max<std::size_t>(bytes, 4096);
        std::shared_ptr<void> larger;
        agree("", {}, [&] {
            device().synchronize();
            larger = kernels::allocate_mapped(device(), bytes);
        });
        room_ = std::move(larger);
        room_bytes_ = bytes;
    }
    return room_.get();
}

MPI_Datatype Ranks::term_type(std::size_t bytes) {
    for (const auto& [known, type] : mpi_.term_types) {
        if (known == bytes) return type;
    }
    MPI_Datatype type = MPI_DATATYPE_NULL;
    check_mpi(MPI_Type_contiguous(static_cast<int>(bytes), MPI_BYTE, &type), "MPI_Type_contiguous");
    check_mpi(MPI_Type_commit(&type), "MPI_Type_commit");
    return mpi_.term_types.emplace_back(bytes, type).second;
}

void Ranks::combine(Index count, std::size_t term_bytes, Add add) {
    device().synchronize();
    meet_failed_ranks();
    term_kind = {add, term_bytes};
    check_mpi(MPI_Allreduce(MPI_IN_PLACE, room_.get(), static_cast<int>(count),
                            term_type(term_bytes), mpi_.add_terms, mpi_.comm),
              "MPI_Allreduce");
}

void Ranks::agree(const char* call, std::span<const Alike> figures,
                  const std::function<void()>& step) {
    if (size_ == 1) return step();
    struct OpenStep {
        int& count;
        ~OpenStep() { --count; }
    };
    const OpenStep open{++open_steps_};
    compare(call, figures, error_of(step));
}

void Ranks::meet_failed_ranks() {
    if (open_steps_ > 0) compare("", {}, std::nullopt);
}

void Ranks::compare(const char* call, std::span<const Alike> figures,
                    const std::optional<Error>& error) {
    // The first rank that failed; then each figure and its negative, for its least and its most.
    constexpr std::size_t most_figures = 12;
    std::array<double, 1 + 2 * most_figures> least{static_cast<double>(error ? rank_ : size_)};
    for (std::size_t k = 0; k < figures.size() && !error; ++k) {
        least.at(2 * k + 1) = figures[k].value;
        least.at(2 * k + 2) = -figures[k].value;
    }
    check_mpi(
        MPI_Allreduce(MPI_IN_PLACE, least.data(), least.size(), MPI_DOUBLE, MPI_MIN, mpi_.comm),
        "MPI_Allreduce");
    if (least[0] < size_) throw_error_of(static_cast<int>(least[0]), error);
    for (std::size_t k = 0; k < figures.size(); ++k) {
        if (least[2 * k + 1] == -least[2 * k + 2]) continue;
        throw SharedError(
            Error::Kind::bad_input,
            text(call, ": ", figures[k].name, " is ", std::setprecision(15), least[2 * k + 1],
                 " on one rank and ", -least[2 * k + 2], " on another; expected the same on all"));
    }
}

void Ranks::throw_error_of(  // NOLINT(*-make-member-function-const)
    int failed, const std::optional<Error>& own) {
    struct {
        Error::Kind kind;
        Error::Cause cause;
        char message[4096], input[256];
    } shared{};
    if (own) {
        shared.kind = own->kind();
        shared.cause = own->cause();
        std::strncpy(shared.input, own->input().c_str(), sizeof shared.input - 1);
        std::strncpy(shared.message, own->what(), sizeof shared.message - 1);
    }
    check_mpi(MPI_Bcast(&shared, sizeof shared, MPI_BYTE, failed, mpi_.comm), "MPI_Bcast");
    throw SharedError(shared.kind, text("on rank ", failed, ": ", shared.message), shared.cause,
                      shared.input);
}

}  // namespace krylith::detail

namespace krylith::mpi {

int rank_on_node(MPI_Comm comm) {
    detail::require_usable(comm);
    MPI_Comm node = MPI_COMM_NULL;
    detail::check_mpi(MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node),
                      "MPI_Comm_split_type");
    int rank = 0;
    MPI_Comm_rank(node, &rank);
    MPI_Comm_free(&node);
    return rank;
}

Communicator::Communicator(MPI_Comm comm, const CommunicatorOptions& options)
    : ranks_(std::make_shared<detail::Ranks>(
          comm, [place = rank_on_node(comm)] { return detail::device_named("auto", place); },
          options)) {}

Communicator::Communicator(MPI_Comm comm, const Device& device, const CommunicatorOptions& options)
    : ranks_(std::make_shared<detail::Ranks>(
          comm, [&] { return device; }, options)) {}

int Communicator::rank() const { return ranks_->rank(); }
int Communicator::size() const { return ranks_->size(); }
const Device& Communicator::device() const { return ranks_->device(); }
Space Communicator::space(Index own_rows) const { return ranks_->space(own_rows); }
void Communicator::together(const std::function<void()>& step) const {
    ranks_->agree("", {}, step);
}

}  // namespace krylith::mpi
