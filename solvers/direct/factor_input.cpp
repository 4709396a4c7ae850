#include "solvers/direct/factor_input.hpp"

#include <limits>

#include <krylith/kernels/passes.hpp>

#include "device/atomic.hpp"
#include "formats/analysis/row_measures.hpp"
#include "formats/ordering/graph.hpp"
#include "formats/sparse/row_teams.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

struct CountWithDiagonal {
    PatternView A;
    bool only_lower;
    Index* lengths;

    KRYLITH_FUNCTION void operator()(Index i) const {
        const Index first = A.offsets[i], end = A.offsets[i + 1],
                    k = A.columns.lower_bound(first, end, i);
        lengths[i] =
            only_lower ? k - first + 1 : end - first + (k < end && A.columns[k] == i ? 0 : 1);
    }
};

/// Writes the columns, or with `values` those.
template <class T>
struct CopyWithDiagonal : RowTeams<T> {
    PatternView to;
    Number<T>* values;
    Real<T> shift;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const CsrView<T>& A = this->A;
        const Index i = this->row(thread), first = A.offsets[i], end = A.offsets[i + 1],
                    middle = A.columns.lower_bound(first, end, i), offset = to.offsets[i] - first;
        const bool has_diagonal = middle < end && A.columns[middle] == i;
        this->visit_entries(thread, [&](Index k, Index j) {
            const Index place = k + offset + (j > i && !has_diagonal ? 1 : 0);
            if (j == i || place >= to.offsets[i + 1]) return;
            if (values == nullptr) return to.columns.set(place, j);
            values[place] = A.values[k];
        });
        if (!this->leads(thread)) return;
        if (values == nullptr) return to.columns.set(middle + offset, i);
        values[middle + offset] =
            (has_diagonal ? A.values[middle] : Number<T>(0)) +
            Number<T>(shift *
                      (1 + static_cast<Real<T>>(scrambled(static_cast<int>(i), 0) % 64) / 32));
    }
};

/// Gives a weak row -1, and any other 0. A small pivot of the commoner sign is a barrier term or a
/// mass, which goes well before its constraints.
template <class T>
struct MarkWeakRow : RowTeams<T> {
    double rarer_sign, negligible;
    int* partners;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index i = this->row(thread);
        double largest = 0;
        this->visit_entries(thread, [&](Index k, Index /*j*/) {
            largest = larger(largest, rough_size(this->A.values[k]));
        });
        largest = this->team.largest(largest);
        if (!this->leads(thread)) return;
        const Number<T> own = this->A.at(i, i);
        partners[i] =
            rough_size(own) < (rarer_sign * real(own) > 0 ? 0.01 : negligible) * largest ? -1 : 0;
    }
};

/// Two constraints with one partner would leave the second a zero pivot. So a weak row that has
/// lost its partner to a higher one asks for the next best, if one is free.
template <class T>
struct AskForPartner : RowTeams<T> {
    /// For each strong row, 1 plus the row that has it. It is -1 for a weak one.
    const int* owners;
    int* partners;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index i = this->row(thread);
        double largest = 0, column = 0;
        const auto size_of = [&](Index k, Index j) {
            return owners[j] == i + 1 ? HUGE_VAL
                   : owners[j] == 0   ? rough_size(this->A.values[k])
                                      : 0;
        };
        if (owners[i] < 0)
            this->visit_entries(
                thread, [&](Index k, Index j) { largest = larger(largest, size_of(k, j)); });
        largest = this->team.largest(largest);
        if (largest > 0) {
            this->visit_entries(thread, [&](Index k, Index j) {
                if (size_of(k, j) == largest) column = static_cast<double>(j + 1);
            });
        }
        column = this->team.largest(column);
        if (this->leads(thread) && column > 0) partners[i] = static_cast<int>(column);
    }
};

struct ClaimPartner {
    const int* partners;
    int* owners;
    KRYLITH_FUNCTION void operator()(Index i) const {
        if (partners[i] > 0) raise_atomically(owners[partners[i] - 1], static_cast<int>(i) + 1);
    }
};

}  // namespace

template <Scalar T>
std::shared_ptr<const Pattern> FactorInput<T>::pattern_of(const Pattern& A, bool only_lower) {
    Array<Index> lengths(A.device(), A.rows + 1);
    for_each(A.device(), A.rows, CountWithDiagonal{A.view(), only_lower, lengths.data()});
    auto pattern =
        std::make_shared<const Pattern>(Pattern::from_lengths(A.cols, std::move(lengths)));
    const CopyWithDiagonal<T> pass{RowTeams<T>::of(A, RowWork::writing), pattern->view(), nullptr,
                                   0};
    for_each(A.device(), pass.threads(), pass);
    return pattern;
}

template <Scalar T>
Csr<T> FactorInput<T>::on(std::shared_ptr<const Pattern> pattern, const Csr<T>& A, double shift) {
    Values<T> values(pattern->device(), pattern->entries());
    const CopyWithDiagonal<T> pass{RowTeams<T>::of(A, RowWork::writing), pattern->view(),
                                   values.data(), static_cast<Real<T>>(shift)};
    for_each(pattern->device(), pass.threads(), pass);
    return {std::move(pattern), std::move(values)};
}

template <Scalar T>
Array<int> FactorInput<T>::partners_of(const Csr<T>& A, const RowStatistics& rows) {
    const double rarer_sign = rows.negative < rows.positive ? -1 : 1,
                 negligible = std::pow(std::numeric_limits<Real<T>>::epsilon(), 0.75);
    const Device& device = A.pattern->device();
    const auto teams = RowTeams<T>::of(A);
    Array<int> partners(device, A.pattern->rows);
    for_each(device, teams.threads(),
             MarkWeakRow<T>{teams, rarer_sign, negligible, partners.data()});
    const Array<int> owners = partners.clone();
    for (int round = 0; round < 4; ++round) {
        for_each(device, teams.threads(), AskForPartner<T>{teams, owners.data(), partners.data()});
        for_each(device, partners.size(), ClaimPartner{partners.data(), owners.data()});
    }
    return partners;
}

#define KRYLITH_INSTANTIATE(T) template struct FactorInput<T>;
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
