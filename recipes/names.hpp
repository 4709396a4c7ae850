#pragma once

#include <string>
#include <vector>

#include <krylith/krylith.hpp>

// Methods, preconditioners and devices by the names that the program and the bindings share.
namespace krylith::recipes {

std::vector<std::string> method_names();
/// Without "none", and without the factorizations "lu" and "cholesky".
std::vector<std::string> preconditioner_names();

template <Scalar T>
Solver<T> solver_named(const std::string& name, const Operator<T>& A,
                       const std::optional<Operator<T>>& preconditioner,
                       const SolveOptions& options);

struct PreconditionerOptions {
    int block_size = 4;
    ChebyshevOptions chebyshev{};
    FactorOptions factors{};
    FsaiOptions fsai{};
    /// For any scalar type; its near-null vectors are passed beside it.
    AmgOptions<double> amg{};
};

template <Scalar T>
struct Described {
    Operator<T> op;
    /// Empty but for multigrid.
    std::function<std::string()> describe{};
};

template <Scalar T>
Described<T> preconditioner_named(const std::string& name, const Matrix<T>& A,
                                  const PreconditionerOptions& options,
                                  const std::optional<View<const T>>& near_null);

/// -1 for "host", N for "cuda:N", and for "auto" the first GPU if there is one.
int ordinal_named(const std::string& name);
/// With "auto" and "cuda", a node's ranks take its GPUs by their `turn`.
Device device_named(const std::string& name, int turn);

/// Such as "stagnation after 70 iterations, at a residual of 3e-07", and why if rounding is why.
std::string describe_outcome(const Report& report);

[[noreturn]] void refuse_name(const char* what, const std::string& name,
                              const std::vector<std::string>& known);

}  // namespace krylith::recipes

#define KRYLITH_RECIPES_FOR_EACH_SCALAR(X) \
    X(float) X(double) X(std::complex<float>) X(std::complex<double>)
