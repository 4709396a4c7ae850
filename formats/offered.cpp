#include "formats/offered.hpp"

#include <limits>

#include <krylith/algebra.hpp>

namespace krylith::detail {
namespace {

/// The user's operator as the source of a derived matrix. Its values change unseen.
template <Scalar T>
struct Unseen {
    Operator<T> A;

    void refresh() const { A.refresh(); }
    static const Stamps& stamps() {
        static constexpr Stamps hidden{.hides_pattern = true, .hides_values = true};
        return hidden;
    }
};

/// The estimate of the error relies on a preconditioner that was built for A itself.
template <Scalar T>
void require_same_product(const Operator<T>& A, const SystemMatrix<T>& matrix) {
    MultiVector<T> x(A.domain()), own(A.range()), offered(A.range());
    Algebra<T>::fill_randomly(x);
    A.apply(x, own);
    matrix.apply(x, offered);
    const double size = std::fmax(norm(own)[0], norm(offered)[0]);
    axpby(-1, own, 1, offered);
    if (const double share = norm(offered)[0] / size;
        share > std::sqrt(std::numeric_limits<Real<T>>::epsilon()))
        refuse("offer_entries: the product with that matrix differs from the operator's by ", share,
               " of its size; to precondition with another matrix, build the preconditioner on it "
               "and hand that over as given");
}

template <Scalar T>
DistributedCsr<T> checked_entries(const Operator<T>& A, const OfferedEntries<T>& offer) {
    const auto* given = std::get_if<Operator<T>>(&offer);
    const auto matrix = given != nullptr ? SystemMatrix<T>::of(*given) : std::nullopt;
    if (!matrix) refuse("offer_entries: expected a Matrix, each time if once");
    if (A.range().distribution() || matrix->is_distributed())
        refuse("offer_entries: over MPI, an operator can offer only its diagonal");
    require_device("offer_entries", "the matrix", matrix->device(), A.device());
    if (matrix->rows() != A.rows() || matrix->cols() != A.cols())
        refuse("offer_entries: the matrix is ", matrix->rows(), " x ", matrix->cols(),
               "; expected ", A.rows(), " x ", A.cols());
    require_same_product(A, *matrix);
    return matrix->csr();
}

}  // namespace

template <Scalar T>
Operator<T> Offered<T>::around(const Operator<T>& A) {
    if (!Handles::inversion(A.impl()).calls_user) return A;
    OfferedEntries<T> offer = A.impl().offer_entries();
    if (std::holds_alternative<std::monostate>(offer)) return A;
    return Operator<T>(std::make_shared<Offered>(A, std::move(offer)));
}

template <Scalar T>
const Offered<T>* Offered<T>::with_diagonal(const Operator<T>& A) {
    const auto* offered = dynamic_cast<const Offered*>(&A.impl());
    return offered != nullptr && !offered->matrix_ ? offered : nullptr;
}

template <Scalar T>
Offered<T>::Offered(const Operator<T>& A, OfferedEntries<T> first)
    : Composite<T>(name_of(A), A.range(), A.domain()), A_(this->borrowed_part("A", A)) {
    Handles::inversion<T>(*this).stands_for_its_part = true;
    if (std::holds_alternative<MultiVector<T>>(first)) return;
    const auto unread = std::make_shared<OfferedEntries<T>>(std::move(first));
    matrix_ = SystemMatrix<T>::derive(
        {Unseen<T>{A}},
        [A, unread](bool /*plans*/) {
            return checked_entries(
                A, unread->index() == 0 ? A.impl().offer_entries() : std::exchange(*unread, {}));
        },
        Format::automatic);
}

template <Scalar T>
MultiVector<T> Offered<T>::diagonal() const {
    const OfferedEntries<T> offer = A_.impl().offer_entries();
    const auto* given = std::get_if<MultiVector<T>>(&offer);
    together(A_.range(), [&] {
        if (given == nullptr) refuse("offer_entries: expected a diagonal, each time if once");
        require_operand("offer_entries", "the diagonal", given->view(), A_.device(), A_.rows(), 1);
    });
    return clone(given->view().over(A_.range()));
}

KRYLITH_INSTANTIATE_CLASS(Offered);

}  // namespace krylith::detail
