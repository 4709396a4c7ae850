#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "bindings/python/core/operators.hpp"

namespace krylith::python {
namespace {

struct AnyBatch {
    DevicePointer device;
    AnyOf<batch::Solver> solver;
    /// The device is free while Python's signal handlers run, and the solver is not.
    std::shared_ptr<Lock> gate = std::make_shared<Lock>();
};

AnyBatch make_batch(const DevicePointer& device, int scalar, Index rows, const Input& offsets,
                    const Input& columns, const std::string& config, const Keys& keys) {
    const Layout outer(*device, offsets), inner(*device, columns);
    const batch::Pattern pattern{rows, outer.indices(), inner.indices(), 0, inner.memory()};
    const Turn turn(device->lock);
    return {device, with_scalar(scalar, [&]<Scalar T>() -> AnyOf<batch::Solver> {
                return batch::Solver<T>(device->device, pattern,
                                        with_keys(detail::as_solver(config), keys));
            })};
}

/// Python's arrays have a row for each system.
Layout by_columns(Layout array) {
    std::swap(array.rows, array.cols);
    std::swap(array.row_stride, array.col_stride);
    return array;
}

template <class Field>
nb::object field_of(const batch::Report& report, const Field& field) {
    std::vector<std::decay_t<std::invoke_result_t<Field, batch::SystemReport>>> items(
        report.systems.size());
    std::ranges::transform(report.systems, items.begin(), field);
    return to_numpy(std::move(items));
}

nb::tuple solve_batch(const AnyBatch& self, const Input& values, const Input& b, const Output& x,
                      const std::optional<Input>& guess, char op) {
    const SharedDevice& device = *self.device;
    const batch::Report report = std::visit(
        [&]<Scalar T>(const batch::Solver<T>& solver) {
            const Turn turn(self.device->lock, {self.gate});
            const detail::Interruption signals(run_signal_handlers);
            Operand<const T> entries(device, by_columns({device, values})),
                rhs(device, by_columns({device, b}));
            Operand<T> solution(device, by_columns({device, x}), false);
            guess ? transfer(by_columns({device, *guess}).view<const T>(device), solution.view())
                  : fill(solution.view(), 0);
            batch::Report result =
                solver.solve(entries.view(), rhs.view(), solution.view(), op_of(op));
            solution.write_back();
            return result;
        },
        self.solver);
    using One = batch::SystemReport;
    return nb::make_tuple(
        field_of(report, [](const One& own) { return static_cast<std::uint8_t>(own.status); }),
        field_of(report, &One::iterations), field_of(report, &One::residual),
        field_of(report, [](const One& own) { return static_cast<std::uint8_t>(own.factored); }),
        field_of(report, &One::error_estimate), nb::tuple(nb::cast(report.warnings)));
}

}  // namespace

void define_batches(nb::module_& module) {
    module.def("batch", make_batch);
    module.def("status_name", [](int status) {
        return to_string(
            static_cast<Status>(std::clamp(status, 0, static_cast<int>(Status::inconsistent))));
    });
    nb::class_<AnyBatch>(module, "Batch")
        .def("solve", solve_batch, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
        .def("describe", [](const AnyBatch& self) {
            return std::visit([](const auto& own) { return own.describe(); }, self.solver);
        });
}

}  // namespace krylith::python
