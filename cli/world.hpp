#pragma once

#include <functional>
#include <string>

namespace krylith::cli {

/// The processes that run this command: those that mpirun started, or else this one alone, in
/// which case MPI is not started.
class World {
public:
    World();
    World(const World&) = delete;
    World& operator=(const World&) = delete;
    ~World();

    static bool has_mpi();
    static int rank();
    static int size();
    static int rank_on_node();
    /// Over all ranks, which also makes them meet.
    static double largest(double own);
    /// Says once what all ranks failed with. A rank that failed alone ends the others too.
    static void report_failure(const std::string& message, int status);
};

/// Refuses a command that cannot share its work.
void require_one_rank(const std::string& what);

}  // namespace krylith::cli
