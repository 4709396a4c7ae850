#include <krylith/solver.hpp>

#include "solvers/krylov/driver.hpp"

namespace krylith {

template <Scalar T>
Solver<T>::Solver(std::shared_ptr<detail::SolverImpl<T>> impl) : Operator<T>(std::move(impl)) {}

template <Scalar T>
Solver<T>::Solver(detail::MethodRecipe<T> method, const Operator<T>& A,
                  const std::optional<Operator<T>>& preconditioner, const SolveOptions& options)
    : Operator<T>(std::make_shared<detail::Driver<T>>(method, A, preconditioner, options)) {}

template <Scalar T>
detail::SolverImpl<T>& Solver<T>::solver_impl() const {
    return detail::impl_of(*this);
}

template <Scalar T>
PendingSolve Solver<T>::solve_async(const View<const T>& b, const View<T>& x,
                                    const Tolerances& tolerances) const {
    const auto report = solver_impl().start(b, x, {tolerances});
    return {[self = *this, report] { return *report || self.solver_impl().has_ended(); },
            [self = *this, report] {
                if (!*report) self.solver_impl().collect();
                return **report;
            }};
}

template <Scalar T>
void Solver<T>::set_tolerances(const Tolerances& tolerances) const {
    solver_impl().set_tolerances(tolerances);
}

template <Scalar T>
void Solver<T>::hold_preconditioner(bool holds) const {
    solver_impl().hold_preconditioner(holds);
}

template <Scalar T>
std::string Solver<T>::config() const {
    return solver_impl().config();
}

template <Scalar T>
std::optional<Operator<T>> Solver<T>::preconditioner() const {
    return solver_impl().preconditioner();
}

template <Scalar T>
Progress Solver<T>::progress() const {
    return solver_impl().progress();
}

template <Scalar T>
void Solver<T>::request_stop() const noexcept {
    if (auto* own = dynamic_cast<detail::SolverImpl<T>*>(&this->impl())) own->request_stop();
}

KRYLITH_INSTANTIATE_CLASS(Solver);

}  // namespace krylith
