#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <atomic>
#include <csignal>

#include "bindings/python/core/operators.hpp"
#include "recipes/traits.hpp"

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

using Named = std::map<std::string, double>;

Options options_from(const Named& named) {
    Options options;
    for (const auto& [name, value] : named) options.set(name, value);
    return options;
}

AnyOperator make_preconditioner(const std::string& name, const AnyOperator& A, const Named& options,
                                const std::optional<Input>& near_null) {
    return A.derive([&]<Scalar T>(const Held<T>& held) {
        std::optional<Operand<const T>> vectors;
        if (near_null) vectors.emplace(*A.device, Layout(*A.device, *near_null));
        return Held<T>::preconditioner(name, held, options_from(options),
                                       vectors ? std::optional(vectors->view()) : std::nullopt);
    });
}

AnyOperator make_solver(const std::string& method, const AnyOperator& A, const AnyOperator* M,
                        const Named& named, const nb::object& monitor) {
    SolveOptions options = options_from(named).solve;
    if (!monitor.is_none()) {
        options.monitor = [shared = std::make_shared<nb::object>(monitor)](const Progress& now) {
            bool goes_on = true;
            Turn::in_python([&] {
                goes_on =
                    nb::cast<bool>(call(*shared, nb::make_tuple(now.iterations, now.residual)));
            });
            return goes_on;
        };
    }
    AnyOperator solver = A.derive([&]<Scalar T>(const Held<T>& held) {
        return Held<T>::solver(method, held, M != nullptr ? &M->as<T>() : nullptr, options);
    });
    solver.gates.insert(std::make_shared<Lock>());
    if (M != nullptr) solver.gates.insert(M->gates.begin(), M->gates.end());
    return solver;
}

Report run_solver(AnyOperator& self, const Input& b, const Output& x, bool holds_guess,
                  bool on_main_thread) {
    const SharedDevice& device = *self.device;
    Report report = self.use([&]<Scalar T>(const Held<T>& held) {
        Operand<const T> rhs(device, {device, b});
        Operand<T> solution(device, {device, x}, holds_guess);
        if (!holds_guess) fill(solution.view(), 0);
        // A call from the solver's own monitor is refused below, and must leave this as it was.
        const auto before = std::exchange(self.iterate, solution.view());
        const std::shared_ptr<void> restore(nullptr,
                                            [&](void* /*null*/) { self.iterate = before; });
        std::optional<StopOnInterrupt> guard;
        if (on_main_thread) guard.emplace([&] { held.solver().request_stop(); });
        Report result = held.solver().solve(rhs.view(), solution.view());
        solution.write_back();
        return result;
    });
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    return report;
}

nb::list solve(AnyOperator& self, const Input& b, const Output& x, bool holds_guess,
               bool on_main_thread) {
    const Report report = run_solver(self, b, x, holds_guess, on_main_thread);
    nb::list rows;
    rows.append(nb::make_tuple(to_string(report.status), report.iterations, report.residual,
                               nb::tuple(), report.residual_floor));
    for (const ColumnReport& column : report.columns)
        rows.append(nb::make_tuple(to_string(column.status), column.iterations, column.residual,
                                   nb::tuple(nb::cast(column.history)), column.residual_floor));
    return rows;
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
    module.def("preconditioner", make_preconditioner, nb::arg(), nb::arg(), nb::arg(),
               nb::arg().none());
    module.def("solver", make_solver, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
               nb::arg().none());
    module.def("solve", solve);
    module.def("current_iterate", current_iterate);
    module.def("is_hermitian", [](const AnyOperator& A) {
        return A.use([](const auto& held) { return recipes::looks_hermitian(held.op()); });
    });
    module.def("candidates", [](const AnyOperator& A, const std::string& method) {
        const recipes::Traits traits = A.use([](const auto& held) {
            return recipes::traits_of(recipes::AnyMatrix(held.matrix()), false);
        });
        return method.empty() ? candidates(traits)
                              : std::vector{std::pair(method, preconditioner_for(method, traits))};
    });
}

}  // namespace krylith::python
