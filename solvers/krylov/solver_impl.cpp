#include "solvers/krylov/solver_impl.hpp"

#include <algorithm>

#include <krylith/algebra.hpp>

#include "device/recording.hpp"
#include "solvers/krylov/panels.hpp"
#include "vectors/blend.hpp"

namespace krylith {

NotConverged::NotConverged(Report report)
    : Error(Kind::not_converged,
            "a product with the solver " + report.config + " ended with " + to_string(report)),
      report_(std::make_shared<const Report>(std::move(report))) {}

namespace detail {
namespace {

thread_local const ProductScope* innermost_scope = nullptr;

}  // namespace

ProductScope::ProductScope(std::vector<WholeProduct>* products)
    : products_(products), outer_(std::exchange(innermost_scope, this)) {}

ProductScope::~ProductScope() { innermost_scope = outer_; }

bool ProductScope::is_inside_solve() {
    return innermost_scope != nullptr && innermost_scope->products_ == nullptr;
}

void ProductScope::deliver(WholeProduct product) {
    if (innermost_scope != nullptr && innermost_scope->products_ != nullptr)
        return innermost_scope->products_->push_back(std::move(product));
    if (product.has_failed && !is_inside_solve()) throw NotConverged(std::move(product.report));
}

Config with_tolerances(Config config, const Tolerances& tolerances) {
    const auto [rtol, atol, max_iterations, etol] = tolerances;
    if (rtol) config = config.with_value("rtol", *rtol);
    if (atol && (*atol != 0 || config.value("atol"))) config = config.with_value("atol", *atol);
    if (max_iterations) config = config.with_value("max_iterations", *max_iterations);
    return etol ? config.with_value("etol", *etol) : config;
}

template <Scalar T>
SolverImpl<T>::SolverImpl(std::string name, const Operator<T>& A)
    : Composite<T>(std::move(name), A.domain(), A.range()),
      A(A),
      signals_(kernels::allocate_mapped(A.device(), sizeof(Signals))) {
    Handles::inversion<T>(*this).is_solver = true;
}

template <Scalar T>
Report SolverImpl<T>::solve(const View<const T>& b, const View<T>& x, const Request& request) {
    const FutureReport future = start(b, x, request);
    if (!*future) collect();
    return std::move(future->value());
}

template <Scalar T>
void SolverImpl<T>::require_operands(const View<const T>& b, const View<T>& x, Op op) const {
    require_operand("solve", "b", b, A.device(), op == Op::none ? A.rows() : A.cols(), b.cols());
    require_operand("solve", "x", x, A.device(), op == Op::none ? A.cols() : A.rows(), b.cols());
    require_apart("solve", "b and x", b, x);
    Backend::of(A.device()).forbid_in_graph("start a solve that reports");
}

template <Scalar T>
bool SolverImpl<T>::makes_whole_products() {
    return !is_inner() && !ProductScope::is_inside_solve() && Recording::active() == nullptr &&
           !Backend::of(A.device()).in_graph() && !Backend::of(A.device()).is_capturing();
}

template <Scalar T>
void SolverImpl<T>::apply_whole(const Product<T>& product) {
    const Index columns = product.x.cols();
    if (panel_width(A, columns) < columns && overwrites(product) &&
        !(is_complex<T> && product.op == Op::transpose))
        return solve_product(product.x, product.y, product.op == Op::none ? Op::none : Op::adjoint);
    together(A.range(), [&] { Composite<T>::prepare(product.op, columns); });
    Composite<T>::apply(product);
}

template <Scalar T>
void SolverImpl<T>::multiply(const View<const T>& x, const View<T>& y) {
    solve_product(x, y, Op::none);
}

template <Scalar T>
void SolverImpl<T>::multiply_adjoint(const View<const T>& x, const View<T>& y) {
    solve_product(x, y, Op::adjoint);
}

template <Scalar T>
void SolverImpl<T>::solve_product(const View<const T>& b, const View<T>& x, Op op) {
    fill(x, 0);
    Report report = solve(b, x, {.op = op});
    const bool has_failed = std::ranges::any_of(report.columns, [&](const ColumnReport& own) {
        return !(is_solved(own.status) || own.status == Status::stopped ||
                 (own.status == Status::iteration_limit && has_limit()) ||
                 (own.residual_floor > 0 && !(std::isfinite(own.error_estimate) &&
                                              own.error_estimate > most_error_at_floor)));
    });
    if (!is_inner()) ProductScope::deliver({std::move(report), has_failed});
}

KRYLITH_INSTANTIATE_CLASS(SolverImpl);

}  // namespace detail
}  // namespace krylith
