#include "formats/sparse/assembled.hpp"

#include "formats/sparse/derived.hpp"
#include "vectors/blend.hpp"
#include "vectors/terms.hpp"

namespace krylith::detail {
namespace {

/// Empty if some part has only products.
template <Scalar T>
std::optional<std::vector<Term<T>>> terms_of(const Operator<T>& A) {
    std::vector<Term<T>> terms;
    list_terms<T>({A}, terms);
    for (const Term<T>& term : terms) {
        if (!term.is_identity && !SystemMatrix<T>::of(term.op)) return std::nullopt;
    }
    return terms;
}

template <Scalar T>
DistributedCsr<T> entries_of(const Term<T>& term) {
    if (term.is_identity) {
        MultiVector<T> ones(term.op.range());
        fill(ones, 1);
        return Derived<T>::on_diagonal(term.op.range(), ones);
    }
    DistributedCsr<T> entries = SystemMatrix<T>::of(term.op).value().csr();
    if (term.is_transposed) entries = entries.adjoint();
    if (term.is_transposed != term.is_conjugated)
        Blending<T>::conjugate(entries.values_as_column());
    return entries;
}

}  // namespace

template <Scalar T>
bool can_be_assembled(const Operator<T>& A) {
    return terms_of(A).has_value();
}

template <Scalar T>
SystemMatrix<T> assembled(const Operator<T>& A) {
    const auto terms = terms_of(A);
    if (!terms) refuse("assembled needs a sum of matrices, and a part of A has only products");
    std::vector<Source> sources;
    for (const Term<T>& term : *terms) {
        if (!term.is_identity) sources.emplace_back(SystemMatrix<T>::of(term.op).value());
    }
    return SystemMatrix<T>::derive(sources, [terms = *terms](bool /*plans*/) {
        DistributedCsr<T> sum = entries_of(terms[0]);
        sum = DistributedCsr<T>::sum(terms[0].factor, sum, 0, sum);
        for (std::size_t k = 1; k < terms.size(); ++k)
            sum = DistributedCsr<T>::sum(1, sum, terms[k].factor, entries_of(terms[k]));
        return sum;
    });
}

#define KRYLITH_INSTANTIATE(T)                          \
    template bool can_be_assembled(const Operator<T>&); \
    template SystemMatrix<T> assembled(const Operator<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
