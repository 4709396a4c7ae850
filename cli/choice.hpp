#pragma once

#include "cli/solvers.hpp"

namespace krylith::cli {

struct Choice {
    /// To try in turn, until one converges.
    std::vector<Recipe> recipes;
    std::string reason;
};

/// Fills in, from the matrix, whatever `asked` leaves empty.
template <Scalar T>
Choice choose_recipes(const Recipe& asked, const recipes::AnyMatrix<T>& A);

}  // namespace krylith::cli
