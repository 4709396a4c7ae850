#pragma once

#include <krylith/eigen/convert.hpp>

#include "bench/results.hpp"
#include "cli/bench_names.hpp"
#include "cli/generate.hpp"
#include "cli/input.hpp"

// What the command line asks a benchmark to work on, and to print.
namespace krylith::cli {

template <Scalar T>
HostMatrix<T> load_sparse(Input& input) {
    if (input.generator() && !input.is_dense()) return generate_sparse<T>(*input.generator());
    return to_eigen(input.load<T>(Device::host(), Format::csr)());
}

template <Scalar T>
HostBlock<T> load_dense(Input& input) {
    if (input.generator()) return generate_dense<T>(*input.generator());
    return to_eigen(DenseMatrix<T>(input.load<T>(Device::host(), Format::dense)()));
}

}  // namespace krylith::cli
