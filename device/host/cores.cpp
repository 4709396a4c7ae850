#include "device/host/cores.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace krylith::detail {
namespace {

/// A rank may be bound to some of them. The kernel cuts a request for all cores down to the cpuset
/// of the job or the container.
long cores_of_job() {
    cpu_set_t own, all;
    std::memset(&all, 0xff, sizeof all);
    if (sched_getaffinity(0, sizeof own, &own) != 0 || sched_setaffinity(0, sizeof all, &all) != 0)
        return sysconf(_SC_NPROCESSORS_ONLN);
    sched_getaffinity(0, sizeof all, &all);
    sched_setaffinity(0, sizeof own, &own);
    return CPU_COUNT(&all);
}

}  // namespace

long number_in(const char* variable) {
    const char* text = std::getenv(variable);
    return text != nullptr ? std::max(std::strtol(text, nullptr, 10), 0L) : 0;
}

std::optional<int> cores_per_rank() {
    // These are Open MPI's, MPICH's and Slurm's counts.
    const long ranks =
        std::max({number_in("OMPI_COMM_WORLD_LOCAL_SIZE"), number_in("MPI_LOCALNRANKS"),
                  number_in("SLURM_STEP_TASKS_PER_NODE")});
    if (ranks <= 1) return std::nullopt;
    return static_cast<int>(std::max(cores_of_job() / ranks, 1L));
}

}  // namespace krylith::detail
