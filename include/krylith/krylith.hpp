#pragma once

// Everything but the opt-in headers: eigen.hpp, kokkos.hpp, cuda.hpp, kernels.hpp, method.hpp and
// kind.hpp.

#include <krylith/algebra.hpp>
#include <krylith/batch.hpp>
#include <krylith/blas.hpp>
#include <krylith/compose.hpp>
#include <krylith/composite.hpp>
#include <krylith/derived.hpp>
#include <krylith/device.hpp>
#include <krylith/direct.hpp>
#include <krylith/eigenpairs.hpp>
#include <krylith/formats.hpp>
#include <krylith/krylov.hpp>
#include <krylith/lapack.hpp>
#include <krylith/market.hpp>
#include <krylith/multigrid.hpp>
#include <krylith/preconditioners.hpp>
#include <krylith/solve.hpp>
#include <krylith/sparse_algebra.hpp>
#include <krylith/tiled.hpp>
#include <krylith/version.hpp>
