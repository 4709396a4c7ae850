#pragma once

#include "bench/host_matrix.hpp"
#include "cli/bench_names.hpp"
#include "cli/patterns.hpp"

namespace krylith::cli {

/// Off the diagonal -w, with w hashed from the pair into [0.5, 1.5), and for a complex type turned
/// by a hashed angle. On it, the row's sum of w, plus 1e-4. A model has its own values.
template <Scalar T>
HostMatrix<T> generate_sparse(const Generator& generator, RowRange rows);

template <Scalar T>
HostMatrix<T> generate_sparse(const Generator& generator) {
    return generate_sparse<T>(generator, {0, generator.rows()});
}

/// Hashed into [-0.5, 0.5): a generator's vectors, and with a `seed` the dense matrix.
template <Scalar T>
HostBlock<T> hashed_rows(Index rows, Index cols, RowRange wanted, Index seed = 0);

template <Scalar T>
HostBlock<T> hashed_block(Index rows, Index cols, Index seed = 0) {
    return hashed_rows<T>(rows, cols, {0, rows}, seed);
}

template <Scalar T>
HostBlock<T> generate_dense(const Generator& generator) {
    return hashed_block<T>(generator.size, generator.size, 1);
}

}  // namespace krylith::cli
