#pragma once

#include <krylith/interruption.hpp>

#include "bindings/python/core/arrays.hpp"

namespace krylith::python {

/// For an `Interruption`, during a `Turn`.
inline void run_signal_handlers() {
    Turn::in_python([] {
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
    });
}

struct AnyOperator {
    DevicePointer device;
    AnyOf<Held> held;
    Gates gates{};
    /// The x of the solve that is running.
    std::optional<AnyOf<View>> iterate{};

    /// Calls `work` with the `Held<T>`, during a `Turn`. Python's signal handlers run meanwhile.
    template <class Work>
    auto use(const Work& work) const {
        const Turn turn(device->lock, gates);
        const detail::Interruption signals(run_signal_handlers);
        return std::visit(work, held);
    }
    /// The operator that `work` makes of this one.
    template <class Work>
    AnyOperator derive(const Work& work) const {
        return {device, use([&](const auto& own) -> AnyOf<Held> { return work(own); }), gates};
    }
    template <Scalar T>
    const Held<T>& as() const {
        if (held.index() != scalar_number<T>)
            throw nb::type_error("the operators have different dtypes");
        return std::get<Held<T>>(held);
    }
};

/// The inputs, with the gates of the operators among them.
struct GatedInputs {
    Inputs inputs;
    Gates gates;
};

/// `work` on a `Held<T>`, as a function that Python calls with an operator.
template <class Work>
auto on_held(Work work) {
    return [work](const AnyOperator& self) { return self.use(work); };
}

/// The fields of the whole, those of each column, and the other attempts.
nb::tuple to_python(const Report& report);

}  // namespace krylith::python
