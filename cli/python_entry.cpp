// In a wheel the program is a part of the module, so that the GPU code is stored once.

#include "cli/program.hpp"

#include <nanobind/stl/vector.h>

#include "bindings/python/core/module.hpp"

namespace krylith::python {

void define_program(nb::module_& module) {
    module.def("run_program", [](const std::vector<nb::bytes>& words) {
        std::vector<char*> arguments(words.size() + 1);
        for (std::size_t k = 0; k < words.size(); ++k)
            arguments[k] = const_cast<char*>(words[k].c_str());
        return cli::run_program(static_cast<int>(words.size()), arguments.data());
    });
}

}  // namespace krylith::python
