#include <krylith/solver.hpp>

#include "device/build.hpp"
#include "solvers/krylov/driver.hpp"

namespace krylith {

const char* to_string(Status status) {
    constexpr const char* names[] = {
        "converged",           "iteration_limit",           "stagnation", "breakdown",
        "indefinite_operator", "indefinite_preconditioner", "non_finite", "stopped",
        "least_squares"};
    return names[static_cast<int>(status)];
}

template <Scalar T>
Solver<T>::Solver(detail::MethodRecipe<T> method, const Operator<T>& A,
                  const std::optional<Operator<T>>& preconditioner, const SolveOptions& options)
    : Operator<T>(std::make_shared<detail::Driver<T>>(method, A, preconditioner, options)) {}

template <Scalar T>
detail::Driver<T>& Solver<T>::driver() const {
    return detail::impl_as<detail::Driver<T>>(*this, "a solver");
}

template <Scalar T>
PendingSolve Solver<T>::solve_async(const View<const T>& b, const View<T>& x) const {
    const auto report = driver().start(b, x);
    return {[self = *this, report] { return *report || self.driver().has_ended(); },
            [self = *this, report] {
                if (!*report) self.driver().collect();
                return **report;
            }};
}

template <Scalar T>
Progress Solver<T>::progress() const {
    return driver().progress();
}

template <Scalar T>
void Solver<T>::request_stop() const noexcept {
    if (auto* driver = dynamic_cast<detail::Driver<T>*>(&this->impl())) driver->request_stop();
}

KRYLITH_INSTANTIATE_CLASS(Solver);

}  // namespace krylith
