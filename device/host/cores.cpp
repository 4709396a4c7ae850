#include "device/host/cores.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace krylith::detail {

long number_in(const char* variable) {
    const char* text = std::getenv(variable);
    return text != nullptr ? std::max(std::strtol(text, nullptr, 10), 0L) : 0;
}

int cores_per_rank() {
    // These are Open MPI's, MPICH's and Slurm's counts of the ranks on this node.
    const long ranks =
        std::max({number_in("OMPI_COMM_WORLD_LOCAL_SIZE"), number_in("MPI_LOCALNRANKS"),
                  number_in("SLURM_STEP_TASKS_PER_NODE"), 1L});
    return static_cast<int>(std::max(sysconf(_SC_NPROCESSORS_ONLN) / ranks, 1L));
}

}  // namespace krylith::detail
