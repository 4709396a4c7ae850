#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <atomic>
#include <csignal>

#include "bindings/python/core/operators.hpp"

namespace krylith::python {
namespace {

/// While it lives, SIGINT stops a solve, and then goes on to Python's own handler. So Ctrl-C ends
/// a solve even under a handler that raises nothing, as no other signal does. For the main thread.
class StopOnInterrupt {
public:
    explicit StopOnInterrupt(std::function<void()> stop)
        : stop_(std::move(stop)), outer_(innermost) {
        sigaction(SIGINT, nullptr, &before_);
        if (before_.sa_handler == SIG_DFL || before_.sa_handler == SIG_IGN) return;
        innermost = this;
        struct sigaction action = before_;
        action.sa_flags |= SA_SIGINFO;
        action.sa_sigaction = handle;
        sigaction(SIGINT, &action, nullptr);
    }
    StopOnInterrupt(const StopOnInterrupt&) = delete;
    StopOnInterrupt& operator=(const StopOnInterrupt&) = delete;
    ~StopOnInterrupt() {
        // A handler or a callback may have set another meanwhile.
        struct sigaction now {};
        sigaction(SIGINT, nullptr, &now);
        if (now.sa_sigaction == handle) sigaction(SIGINT, &before_, nullptr);
        innermost = outer_;
    }

private:
    static void handle(int signal, siginfo_t* info, void* context) {
        const StopOnInterrupt* guard = innermost;
        if (guard == nullptr) return;
        guard->stop_();
        for (; guard->outer_ != nullptr; guard = guard->outer_) guard->outer_->stop_();
        const struct sigaction& own = guard->before_;
        (own.sa_flags & SA_SIGINFO) != 0 ? own.sa_sigaction(signal, info, context)
                                         : own.sa_handler(signal);
    }

    static inline std::atomic<const StopOnInterrupt*> innermost;
    std::function<void()> stop_;
    const StopOnInterrupt* outer_;
    struct sigaction before_ {};
};

void set_vectors(GatedInputs& self, const std::string& name, const AnyOperator& A,
                 const Input& vectors) {
    const Layout given(*A.device, vectors);
    const Turn turn(A.device->lock);
    with_scalar(given.scalar(), [&]<Scalar T>() {
        Operand<const T> on_device(*A.device, given);
        self.inputs.set(name, on_device.view());
    });
}

AnyOperator make_preconditioner(const std::string& config, const AnyOperator& A, const Keys& keys,
                                GatedInputs& given) {
    return A.derive([&]<Scalar T>(const Held<T>& held) {
        // Their device memory is freed during the turn.
        const Inputs inputs = std::move(given.inputs);
        return Held<T>(
            build_preconditioner(held.op(), preconditioner_with_keys(config, keys), inputs),
            "the preconditioner " + config);
    });
}

/// `pc` is the text of a preconditioner, or an operator, in place of the config's own.
AnyOperator make_solver(const std::string& text, const AnyOperator& A,
                        const std::optional<std::string>& pc, bool chooses_pc, const AnyOperator* M,
                        const Keys& keys, GatedInputs& given, const nb::object& monitor) {
    Config config = detail::as_solver(text);
    if (chooses_pc && detail::is_solver(text)) config = config.with_child("pc", "auto");
    config = with_keys(pc ? config.with_child("pc", *pc) : config, keys);
    for (const auto& [name, value] : keys) {
        // That gives the message for a key that the method lacks.
        if (!detail::find_key_throughout(config, name))
            std::ignore = config.with_value(name, value);
    }
    if (!monitor.is_none()) {
        given.inputs.set_monitor(
            [shared = std::make_shared<nb::object>(monitor)](const Progress& now) {
                bool goes_on = true;
                // A product that the monitor asks for is the caller's, and no step of this solve.
                std::vector<detail::WholeProduct> unused;
                const detail::ProductScope scope(&unused);
                Turn::in_python([&] {
                    goes_on =
                        nb::cast<bool>(call(*shared, nb::make_tuple(now.iterations, now.residual)));
                });
                return goes_on;
            });
    }
    // The monitor needs the GIL to be freed, so it outlives the turn.
    const auto kept_monitor = given.inputs.monitor();
    AnyOperator solver = A.derive([&]<Scalar T>(const Held<T>& held) {
        Inputs inputs = std::move(given.inputs);
        if (M != nullptr) config = with_given(config, M->as<T>().op(), inputs);
        return Held<T>(build(held.op(), config, inputs));
    });
    solver.gates.insert(std::make_shared<Lock>());
    solver.gates.insert(given.gates.begin(), given.gates.end());
    if (M != nullptr) solver.gates.insert(M->gates.begin(), M->gates.end());
    return solver;
}

nb::tuple solve(AnyOperator& self, const Input& b, const Output& x,
                const std::optional<Input>& guess, const Keys& keys, bool on_main_thread) {
    const Tolerances tolerances = tolerances_of(keys);
    const SharedDevice& device = *self.device;
    const Report report = self.use([&]<Scalar T>(const Held<T>& held) {
        Operand<const T> rhs(device, {device, b});
        const View<T> target = Layout(device, x).view<T>(device);
        detail::require_apart("solve", "b and out", Layout(device, b).view<const T>(device),
                              target);
        Operand<T> solution(device, {device, x}, false);
        guess ? transfer(Layout(device, *guess).view<const T>(device), solution.view())
              : fill(solution.view(), 0);
        // A call from the solver's own monitor is refused below, and must leave this as it was.
        const auto before = std::exchange(self.iterate, solution.view());
        const std::shared_ptr<void> restore(nullptr,
                                            [&](void* /*null*/) { self.iterate = before; });
        std::optional<StopOnInterrupt> guard;
        if (on_main_thread) guard.emplace([&] { held.solver().request_stop(); });
        Report result = held.solver().solve(rhs.view(), solution.view(), tolerances);
        solution.write_back();
        return result;
    });
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    return to_python(report);
}

/// One of the stop rule's keys in a config; empty for its default.
std::optional<Config::Value> key_of_config(const std::string& config, const std::string& key) {
    return Config(config).value(key);
}

Exported current_iterate(const AnyOperator& self, bool on_gpu) {
    if (!self.iterate) detail::refuse("no solve is running");
    return std::visit(
        [&]<Scalar T>(const View<T>& x) {
            const auto copy = [&] {
                const Turn turn(self.device->lock);
                return fresh_copy<T>(self.device, on_gpu, x);
            };
            return copy().exported(1);
        },
        *self.iterate);
}

}  // namespace

void define_solvers(nb::module_& module) {
    module.attr("max_depth") = Config::max_depth;
    nb::class_<GatedInputs>(module, "Inputs")
        .def(nb::init<>())
        .def("set_vectors", set_vectors)
        .def(
            "set_labels",
            [](GatedInputs& self, const std::string& name,
               const nb::ndarray<const Index, nb::ndim<1>, nb::c_contig, nb::device::cpu>& labels) {
                self.inputs.set(name, Indices(labels.data(), static_cast<Index>(labels.size())));
            })
        .def("set_operator", [](GatedInputs& self, const std::string& name, const AnyOperator& op) {
            std::visit([&](const auto& held) { self.inputs.set(name, held.op()); }, op.held);
            self.gates.insert(op.gates.begin(), op.gates.end());
        });
    module.def("preconditioner", make_preconditioner);
    module.def("solver", make_solver, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
               nb::arg().none(), nb::arg(), nb::arg(), nb::arg().none());
    module.def("describe_kinds", describe_kinds);
    module.def("is_factorization",
               [](const std::string& config) { return detail::is_factorization(config); });
    module.def("key_of_config", key_of_config);
    module.def("config", on_held([](const auto& held) { return held.solver().config(); }));
    module.def("set_tolerances", [](const AnyOperator& self, const Keys& keys) {
        self.use([&](const auto& held) { held.solver().set_tolerances(tolerances_of(keys)); });
    });
    module.def("preconditioner_of", [](const AnyOperator& self) {
        return self.use([&]<Scalar T>(const Held<T>& held) -> std::optional<AnyOperator> {
            const auto M = held.solver().preconditioner();
            if (!M) return std::nullopt;
            return AnyOperator{self.device, Held<T>(*M, "a preconditioner"), self.gates};
        });
    });
    module.def("solve", solve, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
               nb::arg());
    module.def("log_determinant", on_held([](const auto& held) {
                   const auto [sign, log] = log_determinant(held.op());
                   return std::tuple<double, double, double>(std::real(sign), std::imag(sign), log);
               }));
    module.def("inertia", on_held([](const auto& held) {
                   const auto [positive, negative] = inertia(held.op());
                   return std::tuple(positive, negative);
               }));
    module.def("singularity", on_held([](const auto& held) {
                   const detail::PivotSummary pivots = detail::pivots_of("splu", held.op());
                   return std::tuple(pivots.is_singular, pivots.has_zero);
               }));
    module.def("current_iterate", current_iterate);
    module.def("is_hermitian",
               on_held([](const auto& held) { return detail::is_hermitian(held.op()); }));
}

}  // namespace krylith::python
