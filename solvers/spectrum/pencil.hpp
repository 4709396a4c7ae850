#pragma once

#include <krylith/eigenpairs.hpp>

#include "formats/system_matrix.hpp"

namespace krylith::detail {

/// The two operators of an eigenproblem. Without M, that is the identity.
template <Scalar T>
class Pencil {
public:
    static constexpr double epsilon = std::numeric_limits<Real<T>>::epsilon();

    /// Refuses an A or M that is not Hermitian, and an M that is not definite.
    Pencil(Operator<T> A, std::optional<Operator<T>> M);

    const Space& space() const { return A.range(); }
    bool has_entries() const { return SystemMatrix<T>::of(A) && (!M || SystemMatrix<T>::of(*M)); }
    /// sign (A - shift M), with entries if both have them.
    Operator<T> shifted(double shift, double sign = 1) const;
    /// +1 or -1 if all of A's diagonal has that sign, outside its empty rows; otherwise 0.
    int sign_of_diagonal() const;
    /// Whether Gershgorin's discs show that no eigenvalue has the other sign.
    bool is_surely_semidefinite() const;
    /// Random columns, in the units of M.
    void draw(const View<T>& x, Index seed) const;

    Operator<T> A;
    std::optional<Operator<T>> M;
    /// The size of the eigenvalues in the middle of the spectrum. A few huge rows do not raise it.
    double usual_size = 0;

private:
    MultiVector<T> weights_;
};

/// The message for an M whose inner product has turned out not to be one.
[[noreturn]] void refuse_indefinite_mass(const std::string& evidence);

}  // namespace krylith::detail
