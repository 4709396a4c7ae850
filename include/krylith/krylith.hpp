#pragma once

// Everything but the opt-in headers: eigen.hpp, cuda.hpp and kernels.hpp.

#include <krylith/algebra.hpp>
#include <krylith/device.hpp>
#include <krylith/formats.hpp>
#include <krylith/krylov.hpp>
#include <krylith/market.hpp>
#include <krylith/preconditioners.hpp>
