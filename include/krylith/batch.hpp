#pragma once

#include <krylith/arrays.hpp>
#include <krylith/config.hpp>
#include <krylith/solver.hpp>

// Many small systems with one pattern, solved in one launch.
namespace krylith {

namespace detail {
template <Scalar T>
class BatchSolver;
}

namespace batch {

/// Compressed rows of a square matrix. A row's columns may come in any order, and values at one
/// position are summed.
struct Pattern {
    Index rows = 0;
    Indices row_offsets{}, col_indices{};
    int base = 0;
    Memory memory = Memory::host;
};

struct SystemReport {
    /// |b - Ax| / |b|, computed from the x that is returned; 0 where b is zero.
    double residual;
    Status status;
    int iterations;
    /// x came from an LU factorization.
    bool factored;
    /// It has converged as far as rounding allows, and the estimate is still over its target.
    bool misses_target;
    /// An estimate of the relative error in x; infinite where none was made.
    double error_estimate;
};

struct Report {
    std::vector<SystemReport> systems;
    /// The count of those whose status is not `converged`.
    Index unsolved = 0;
    /// A sentence if any system `misses_target`.
    std::vector<std::string> warnings{};

    bool converged() const { return unsolved == 0; }
};

/// A shared handle that keeps the pattern and the work space.
template <Scalar T>
class Solver {
public:
    /// The config is `cg`, `bicgstab` or `gmres` with a `pc` of `none`, `jacobi` or `block-jacobi`;
    /// or `lu`; or `auto`, which leaves to LU what an iteration does not solve.
    Solver(const Device& device, const Pattern& pattern, const Config& config = {});

    /// Column k of each view belongs to system k, and its values are in the pattern's order. It
    /// solves op(A) x = b from the first guess in x, and waits. Columns have no gaps.
    Report solve(const View<const T>& values, const View<const T>& b, const View<T>& x,
                 Op op = Op::none) const;
    /// What runs, and where the work space lies.
    std::string describe() const;

private:
    std::shared_ptr<detail::BatchSolver<T>> impl_;
};

}  // namespace batch
}  // namespace krylith
