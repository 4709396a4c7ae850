#pragma once

#include "solvers/config/kinds.hpp"
#include "solvers/krylov/solver_impl.hpp"
#include "solvers/transform/inputs.hpp"

// From a config without `auto` to operators.
namespace krylith::detail {

template <Scalar T>
Operator<T> build_operator(const Operator<T>& A, const Config& config, const Inputs& inputs);

/// The method at the root, around a preconditioner that is built already.
template <Scalar T>
Solver<T> build_method(const Operator<T>& A, const std::optional<Operator<T>>& M,
                       const Config& config, const Inputs& inputs, bool is_outermost);

/// The root's `pc`; empty for `none`.
template <Scalar T>
std::optional<Operator<T>> build_pc(const Operator<T>& A, const Config& config,
                                    const Inputs& inputs);

/// Refuses a config that A or the inputs cannot serve, or that differs between ranks.
template <Scalar T>
void require_buildable(const Operator<T>& A, const Config& config, const Inputs& inputs);

/// A factorization of a distributed matrix with more entries is one of each rank's block.
inline constexpr Index most_gathered_entries = Index{1} << 24;

/// For a kind that needs entries, and works across ranks.
template <Scalar T>
SystemMatrix<T> rows_of(const BuildContext<T>& at) {
    return SystemMatrix<T>::of(at.op()).value();
}

/// An input that must be a matrix, distributed if A is. Under `single`, it is a copy in single
/// precision, which follows the input.
template <Scalar T>
std::optional<SystemMatrix<T>> matrix_input(const BuildContext<T>& at, const std::string& name);

/// The rows on all `ranks`, and the columns of an input; zeros unless it is vectors.
std::pair<Index, Index> shape_of_vectors(const Inputs& inputs, const std::string& name,
                                         const Space& ranks);

/// The input `fields`, which is refused unless it has a label for each row.
template <Scalar T>
std::optional<std::vector<Index>> field_labels(const Operator<T>& A, const Inputs& inputs) {
    auto labels = BuildContext<T>(A, {}, inputs).input_labels("fields");
    if (labels)
        together(A.range(), [&] {
            if (std::ssize(*labels) != A.rows())
                refuse_input("fields", "fields has ", labels->size(),
                             " labels; expected one for each of the ", A.rows(), " rows");
        });
    return labels;
}

/// Whether one of the library's kinds takes an input of that name, and it has a size that suits a
/// system with those rows, of which so many are constraints. It looks at this rank alone.
bool fits_the_system(const Inputs& inputs, const std::string& name, const Space& rows,
                     Index constraints);

/// Whether it has an `auto` anywhere.
bool leaves_a_choice(const Config& config);

/// A method's preconditioner, with the defaults that depend on the method.
Config pc_to_build(const Config& method);

/// Whether an operator of the caller's is a part of it.
bool has_given(const Config& config);
/// The name of the input that a `given` stands for.
std::string input_of_given(const Config& given);

/// A sentence for each input that nothing in the config takes.
Unused unused_inputs(const Config& config, const Inputs& inputs);
/// A sentence for each value of an `auto` that nothing in the chosen config has taken.
Unused unused_keys(const Config& asked, const Config& chosen);

/// Whether the root has `repartition=true`, and A has several ranks.
template <Scalar T>
bool asks_to_repartition(const Operator<T>& A, const Config& config) {
    return A.range().distribution() && config.value("repartition") == Config::Value(true);
}

/// The solver of that config on a repartitioned copy of A, which takes b and x as A has them.
template <Scalar T>
Solver<T> build_repartitioned(const Operator<T>& A, const Config& config, const Inputs& inputs,
                              bool is_outermost);

/// The builder of the kind `repartition`.
template <Scalar T>
Operator<T> build_on_new_partition(const BuildContext<T>& at);

}  // namespace krylith::detail
