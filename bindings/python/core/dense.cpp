#include "bindings/common/dense.hpp"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <deque>
#include <set>

#include "bindings/python/core/arrays.hpp"

namespace krylith::python {
namespace {

struct SharedContext {
    std::set<DevicePointer> devices;
    tiled::Context context;
};

SharedContext make_context(const std::vector<std::pair<DevicePointer, std::size_t>>& workers,
                           Index tile, const std::string& timeline) {
    tiled::Config config{{}, tile, timeline};
    std::set<DevicePointer> devices;
    for (const auto& [device, cap] : workers) {
        config.devices.emplace_back(device->device, cap);
        devices.insert(device);
    }
    return {devices, config};
}

int scalar_of(const SharedDevice& device, const std::vector<Input>& in,
              const std::vector<Output>& out) {
    return (out.empty() ? Layout(device, in.at(0)) : Layout(device, out[0])).scalar();
}

void on_views(SharedDevice& device, DenseCall& call, const std::vector<Input>& in,
              const std::vector<Output>& out) {
    const Turn turn(device.lock);
    with_scalar(scalar_of(device, in, out), [&]<Scalar T>() {
        std::deque<Operand<const T>> inputs;
        std::deque<Operand<T>> outputs;
        std::vector<View<const T>> read;
        std::vector<View<T>> written;
        read.reserve(in.size());
        written.reserve(out.size());
        for (const Input& array : in)
            read.push_back(inputs.emplace_back(device, Layout(device, array)).view());
        for (const Output& array : out)
            written.push_back(outputs.emplace_back(device, Layout(device, array)).view());
        run_on_views(call, read, written);
        for (const Operand<T>& output : outputs) output.write_back();
    });
}

void on_arrays(const SharedContext& shared, DenseCall& call, const std::vector<Input>& in,
               const std::vector<Output>& out) {
    std::vector<Lock*> locks;
    locks.reserve(shared.devices.size());
    for (const DevicePointer& device : shared.devices) locks.push_back(&device->lock);
    const Turn turn(locks);
    const SharedDevice& any = **shared.devices.begin();
    with_scalar(scalar_of(any, in, out), [&]<Scalar T>() {
        std::vector<tiled::HostArray<const T>> read;
        std::vector<tiled::HostArray<T>> written;
        read.reserve(in.size());
        written.reserve(out.size());
        for (const Input& array : in) read.emplace_back(Layout(any, array).view<const T>(any));
        for (const Output& array : out) written.emplace_back(Layout(any, array).view<T>(any));
        run_on_arrays(call, shared.context, read, written);
    });
}

}  // namespace

void define_dense(nb::module_& module) {
    using Number = std::complex<double>;
    nb::class_<DenseCall>(module, "DenseCall")
        .def(nb::init<std::string, std::string, Number, Number, Pivots>())
        .def_ro("pivots", &DenseCall::pivots)
        .def_ro("result", &DenseCall::result);
    const nb::class_<SharedContext> context(module, "Context");
    module.def("context", make_context);
    module.def("on_views", on_views);
    module.def("on_arrays", on_arrays);
}

}  // namespace krylith::python
