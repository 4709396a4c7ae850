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
Solver<T>::Solver(detail::MethodFactory<T> factory, const Operator<T>& A,
                  const std::optional<Operator<T>>& preconditioner, const SolveOptions& options)
    : driver_(std::make_shared<detail::Driver<T>>(factory, A, preconditioner, options)) {}

template <Scalar T>
Report Solver<T>::solve(const View<const T>& b, const View<T>& x) const {
    return driver_->solve(b, x);
}

template <Scalar T>
Progress Solver<T>::progress() const {
    return driver_->progress();
}

template <Scalar T>
void Solver<T>::request_stop() const noexcept {
    driver_->request_stop();
}

KRYLITH_INSTANTIATE_CLASS(Solver);

}  // namespace krylith
