#include "cli/world.hpp"

#include <chrono>
#include <cstdio>
#include <cstdlib>

#include <krylith/error.hpp>
#if KRYLITH_WITH_MPI
#include <krylith/mpi.hpp>
#endif

namespace krylith::cli {
namespace {

struct {
    bool has_mpi = false;
    int rank = 0, size = 1, rank_on_node = 0;
} place;

/// The variables of Open MPI, MPICH and Slurm.
bool was_launched() {
    return std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr || std::getenv("PMI_SIZE") != nullptr ||
           std::getenv("PMIX_RANK") != nullptr;
}

void print_failure(const std::string& message) {
    std::fputs(("krylith: " + message + '\n').c_str(), stderr);
}

#if KRYLITH_WITH_MPI
MPI_Comm failures = MPI_COMM_NULL;

bool all_have_failed() {
    using Clock = std::chrono::steady_clock;
    MPI_Request meeting = MPI_REQUEST_NULL;
    MPI_Ibarrier(failures, &meeting);
    int met = 0;
    for (const auto end = Clock::now() + std::chrono::seconds(3); met == 0 && Clock::now() < end;)
        MPI_Test(&meeting, &met, MPI_STATUS_IGNORE);
    return met != 0;
}
#endif

}  // namespace

#if KRYLITH_WITH_MPI
World::World() {
    if (!was_launched()) return;
    int threads = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &threads);
    MPI_Comm_dup(MPI_COMM_WORLD, &failures);
    MPI_Comm_rank(MPI_COMM_WORLD, &place.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &place.size);
    place.rank_on_node = mpi::rank_on_node(MPI_COMM_WORLD);
    place.has_mpi = true;
}

World::~World() {
    if (has_mpi()) MPI_Finalize();
}

double World::largest(double own) {
    if (has_mpi()) MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return own;
}

void World::report_failure(const std::string& message, int status) {
    if (size() > 1 && !all_have_failed()) {
        print_failure(detail::text("on rank ", rank(), ": ", message));
        MPI_Abort(MPI_COMM_WORLD, status);
    }
    if (rank() == 0) print_failure(message);
}
#else
World::World() {
    if (was_launched()) print_failure("this build has no MPI, so each process does all the work");
}
World::~World() = default;
double World::largest(double own) { return own; }
void World::report_failure(const std::string& message, int /*status*/) { print_failure(message); }
#endif

bool World::has_mpi() { return place.has_mpi; }
int World::rank() { return place.rank; }
int World::size() { return place.size; }
int World::rank_on_node() { return place.rank_on_node; }

void require_one_rank(const std::string& what) {
    if (World::size() > 1)
        detail::refuse(what, " runs in one process; found ", World::size(), " ranks");
}

}  // namespace krylith::cli
