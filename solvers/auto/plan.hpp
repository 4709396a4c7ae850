#pragma once

#include "solvers/auto/effort.hpp"
#include "solvers/auto/traits.hpp"

namespace krylith::detail {

/// A solver to try. With a `budget` other than 0, it is given up early if it will need more
/// iterations than that.
struct Candidate {
    Config config;
    Index budget = 0;
    /// It is only worth a try once CG has found A indefinite.
    bool awaits_indefinite = false;
};

struct SolverPlan {
    std::vector<Candidate> candidates;
    std::string reason;
    /// Empty where the matrix was not looked at.
    std::optional<Traits> traits{};
};

/// What `choose` gives, with the budgets, for so many right-hand sides.
template <Scalar T>
SolverPlan make_plan(const Operator<T>& A, const Config& config, const Inputs& inputs,
                     Index columns = 1);

/// A solver that tries the plan's candidates in turn.
template <Scalar T>
Solver<T> make_attempts(const Operator<T>& A, const Config& config, const Inputs& inputs);

/// What the work of a solver without `auto` is counted from. All ranks ask together.
template <Scalar T>
Sizes sizes_for(const Operator<T>& A, const Config& solver, const Inputs& inputs);

/// Whether any part of it is a factorization.
bool has_factors(const Config& config);

/// Each costs several times the one before. The last one orders the rows and counts.
enum class FillDepth { glance, guess, count };
/// Only a glance may tell nothing.
using FillEstimator = std::function<std::optional<Fill>(FillDepth)>;

/// The solvers that suit an operator, the cheapest first. With `estimate_fill` they include a
/// factorization, and have budgets.
std::vector<Candidate> rank_solvers(const Traits& A, const Inputs& inputs, const Device& device,
                                    std::size_t scalar_bytes, bool is_complex,
                                    const FillEstimator& estimate_fill, Index columns = 1);

}  // namespace krylith::detail
