#pragma once

#include <nanobind/nanobind.h>

// krylith._core, whose signatures are in krylith/_core.pyi. The package's Python code checks types
// and shapes, and orders the streams; this part moves data and calls the library.
#include "bindings/common/held.hpp"

namespace krylith::python {

namespace nb = nanobind;
using namespace bindings;

void define_devices(nb::module_& module);
void define_operators(nb::module_& module);
void define_solvers(nb::module_& module);
void define_eigenpairs(nb::module_& module);
void define_dense(nb::module_& module);
void define_batches(nb::module_& module);
void define_snapshots(nb::module_& module);
void define_files(nb::module_& module);
void define_pictures(nb::module_& module);
void define_program(nb::module_& module);

}  // namespace krylith::python
