#pragma once

#include "bindings/common/typed.hpp"

namespace krylith::bindings {

/// A routine of BLAS or LAPACK by its name. Each kind of argument comes in the order of blas.hpp.
struct DenseCall {
    std::string routine;
    /// The options, as BLAS spells them.
    std::string letters{};
    std::complex<double> alpha{}, beta{};
    /// What getrs reads, and what getrf and gesv leave.
    Pivots pivots{};
    /// What dot, nrm2, asum and iamax leave.
    std::complex<double> result{};
};

template <Scalar T>
void run_on_views(DenseCall& call, const std::vector<View<const T>>& in,
                  const std::vector<View<T>>& out);

template <Scalar T>
void run_on_arrays(DenseCall& call, const tiled::Context& context,
                   const std::vector<tiled::HostArray<const T>>& in,
                   const std::vector<tiled::HostArray<T>>& out);

}  // namespace krylith::bindings
