#include <krylith/mpi.hpp>

#include "solvers/precond/builders.hpp"
#include "solvers/transform/on_blocks.hpp"

namespace krylith::mpi {

template <class T>
Operator<T> on_blocks(const Matrix<T>& A, const std::type_identity_t<BlockBuilder<T>>& build) {
    return detail::on_each_block<T>(A, build);
}

template <class T>
Operator<T> jacobi(const Matrix<T>& A) {
    return detail::make_jacobi<T>(A);
}

template <class T>
Operator<T> chebyshev(const Matrix<T>& A, const ChebyshevOptions& options) {
    return detail::make_chebyshev<T>(A, options);
}

template <class T>
Multigrid<T> amg(const Matrix<T>& A, const std::type_identity_t<AmgOptions<T>>& options) {
    return detail::make_amg(detail::SystemMatrix<T>::of(A).value(), options);
}

#define KRYLITH_INSTANTIATE(T)                                                \
    template Multigrid<T> amg(const Matrix<T>&, const AmgOptions<T>&);        \
    template Operator<T> on_blocks(const Matrix<T>&, const BlockBuilder<T>&); \
    template Operator<T> jacobi(const Matrix<T>&);                            \
    template Operator<T> chebyshev(const Matrix<T>&, const ChebyshevOptions&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::mpi
