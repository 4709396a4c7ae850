#pragma once

#include "bench/results.hpp"
#include "cli/bench_names.hpp"
#include "cli/input.hpp"

// `bench spmv` and `bench solve` under mpirun. A time is that of the slowest rank. A single rank is
// timed against the same work without MPI.
namespace krylith::cli {

void bench_products_on_ranks(const Settings& settings, Input& input, Results& results);
void bench_solvers_on_ranks(const Settings& settings, Input& input, Results& results);

}  // namespace krylith::cli
