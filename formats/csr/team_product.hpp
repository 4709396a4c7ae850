#pragma once

#include "device/team.hpp"
#include "formats/csr/host_rows.hpp"

namespace krylith::detail {

template <Scalar T>
struct MultiplyByTeams : ProductPass<T> {
    Team team;
    Index rows;
    const int *offsets, *columns;
    const kernels::Number<T>* values;

    KRYLITH_FUNCTION kernels::Wide<T> operator()(Index thread, Index j) const {
        using N = kernels::Number<T>;
        constexpr int batch = 4;
        const Operands<T>& operands = this->operands;
        const Index i = team.row(thread);
        const bool leads = i < rows && team.lane(thread) == 0;
        if (leads && operands.relaxation.wanted()) operands.prefetch_relaxation(i, j);
        const int end = i < rows ? offsets[i + 1] : 0;
        N sum = 0;
        for (int k = (i < rows ? offsets[i] : 0) + team.lane(thread); k < end;
             k += batch * team.size) {
            int found[batch];
            N entries[batch], factors[batch];
            for (int b = 0; b < batch; ++b) {
                const int at = k + b * team.size;
                found[b] = at < end ? columns[at] : -1;
                entries[b] = at < end ? values[at] : N(0);
            }
            for (int b = 0; b < batch; ++b)
                factors[b] = b == 0 || found[b] >= 0 ? operands.x(found[b], j) : N(0);
            for (int b = 0; b < batch; ++b)
                sum += kernels::conj_if(operands.conjugate, entries[b]) * factors[b];
        }
        sum = team.sum(sum);
        if (!leads) return 0;
        N& y = operands.y(i, j);
        operands.relaxation.wanted() ? operands.relaxation.store(i, j, sum, y)
                                     : operands.blend.store(sum, y);
        return operands.dot != nullptr ? kernels::inner(operands.w(i), sum) : kernels::Wide<T>(0);
    }
};

/// Products with compressed rows that have 32-bit indices. It keeps neither argument alive.
/// Only a GPU takes a dot along.
template <Scalar T>
class TeamProduct {
public:
    TeamProduct(const Pattern& pattern, const kernels::Number<T>* values)
        : pattern_(pattern), values_(values), team_(team_for(pattern)) {}

    void run(const Operands<T>& operands) const {
        if (!pattern_.device().is_cuda()) return HostRows<T>::multiply(pattern_, values_, operands);
        const MultiplyByTeams<T> pass{{operands},
                                      team_,
                                      pattern_.rows,
                                      static_cast<const int*>(pattern_.offsets.data()),
                                      static_cast<const int*>(pattern_.columns.data()),
                                      values_};
        const Space threads(pattern_.device(), team_.threads(pattern_.rows));
        if (operands.dot != nullptr) return kernels::reduce(threads, 1, pass);
        kernels::for_each(threads, operands.columns, pass);
    }

private:
    /// An average row takes one batch of loads, and the longest a few.
    static Team team_for(const Pattern& pattern) {
        const Team usual = Team::for_entries(pattern.device(), pattern.entries(), pattern.rows, 4);
        return {pattern.device(), std::max<Index>(usual.size, pattern.longest_row() / 32)};
    }

    const Pattern& pattern_;
    const kernels::Number<T>* values_;
    Team team_;
};

}  // namespace krylith::detail
