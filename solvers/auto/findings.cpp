#include <krylith/findings.hpp>

#include <cmath>

#include "device/build.hpp"
#include "solvers/auto/plan.hpp"

namespace krylith::detail {

template <class T>
Findings findings_of(const Matrix<T>& A) {
    const SolverPlan plan = make_plan<T>(A, {}, {});
    const Traits traits = plan.traits.value_or(Traits{});
    const RowStatistics& statistics = traits.statistics;
    Findings findings{traits.is_hermitian,
                      statistics.positive,
                      statistics.negative,
                      statistics.zero,
                      statistics.empty,
                      statistics.non_finite,
                      std::ldexp(1.0, statistics.log2_spread()),
                      traits.unknowns_per_node,
                      {{}, plan.reason}};
    for (const Candidate& candidate : plan.candidates)
        findings.choice.configs.push_back(candidate.config);
    return findings;
}

#define KRYLITH_INSTANTIATE(T) template Findings findings_of(const Matrix<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
