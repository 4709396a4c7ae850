#include "solvers/auto/traits.hpp"

#include "formats/analysis/analyser.hpp"
#include "formats/analysis/constraints.hpp"
#include "formats/offered.hpp"
#include "formats/sparse/assembled.hpp"
#include "solvers/config/building.hpp"
#include "solvers/fields/waves.hpp"
#include "solvers/precond/builders.hpp"

namespace krylith::detail {
namespace {

/// Zeros that were dropped can hide the nodes from the pattern, but not from these inputs.
int node_size_from(const Inputs& inputs, const Space& space) {
    const Index rows = space.global_rows();
    const Index modes = shape_of_vectors(inputs, "near_null_space", space).second;
    const auto [points, dimensions] = shape_of_vectors(inputs, "coordinates", space);
    if (dimensions > 1 && points * dimensions == rows && !inputs.has("gradient"))
        return static_cast<int>(dimensions);
    return modes == 6 && rows % 3 == 0 ? 3 : 1;
}

template <Scalar T>
RowStatistics signs_of(const MultiVector<T>& diagonal) {
    std::vector<T> entries(diagonal.rows());
    download(diagonal, entries.data(), diagonal.rows());
    const auto count = [&](const auto& holds) {
        return sum_over(diagonal.space(), Index{std::ranges::count_if(entries, holds)});
    };
    RowStatistics signs{};
    signs.positive = count([](T entry) { return std::real(entry) > 0; });
    signs.negative = count([](T entry) { return std::real(entry) < 0; });
    signs.zero = count([](T entry) { return entry == T(0); });
    return signs;
}

}  // namespace

template <Scalar T>
Traits traits_of(const Operator<T>& A, const Inputs& inputs) {
    const auto matrix = SystemMatrix<T>::of(A);
    Traits traits{.rows = A.range().global_rows(),
                  .cols = A.domain().global_rows(),
                  .has_entries = matrix.has_value(),
                  .is_distributed = A.range().distribution() != nullptr};
    traits.is_square = traits.rows == traits.cols;
    if (traits.is_square) require_square("choosing a solver", A.range(), A.domain());
    traits.can_be_assembled = !matrix && can_be_assembled(A);
    if (const auto* offered = Offered<T>::with_diagonal(A); offered && traits.is_square) {
        traits.has_only_diagonal = true;
        traits.statistics = signs_of(offered->diagonal());
        traits.is_hermitian = is_hermitian(A);
    }
    if (!matrix) return traits;
    traits.entries = matrix->entries();
    if (!traits.is_square) {
        if (!traits.is_distributed) traits.statistics = matrix->properties().rows;
        // Scaling changes which x is the shortest, and a wide matrix has many.
        traits.has_uneven_columns = !traits.is_distributed && A.rows() > A.cols() &&
                                    ColumnScaling<T>::spread(matrix->block()) > 16;
        return traits;
    }
    const Properties properties = matrix->properties();
    traits.statistics = properties.rows;
    traits.is_hermitian = properties.is_hermitian;
    traits.is_dense = matrix->is_dense();
    if (inputs.has("fields") && traits.is_like_saddle_point()) field_labels(A, inputs);
    if (traits.is_dense) return traits;
    traits.is_complex_symmetric =
        is_complex<T> && !traits.is_hermitian && Symmetry<T>::holds_for_transpose(*matrix);
    traits.has_turned_signs = Constraints<T>::have_turned_signs(*matrix);
    traits.nodes = NodeFinder<T>::of(*matrix);
    if (const int size = node_size_from(inputs, A.range()); size > 1 && traits.nodes.size == 1)
        traits.nodes = NodeFinder<T>::of_size(*matrix, size);
    // Nothing but the kinds for unsymmetric nodes can pass over the inputs that miss the added
    // rows.
    if (traits.nodes.have_border && !traits.has_coupled_nodes()) traits.nodes = {};
    // A solid and its constraints pass for nodes, unless each node's rows have one pattern.
    if (traits.has_turned_signs && traits.nodes.elliptic_count() == traits.nodes.size &&
        node_size_of(properties.rows, traits.rows) == 1)
        traits.nodes.have_constraints = true;
    if (is_complex<T> && !traits.is_hermitian && traits.has_one_sign())
        traits.phase_per_step = Waves<T>::phase_per_step(*matrix);
    traits.has_vectors =
        inputs.has("near_null_space") ||
        (traits.nodes.size > 1 &&
         shape_of_vectors(inputs, "coordinates", A.range()).second == traits.nodes.size);
    // So many fields as there are dimensions need not be a displacement.
    traits.has_modes =
        traits.has_vectors && (inputs.has("near_null_space") || !traits.has_coupled_nodes());
    return traits;
}

bool Traits::still_hold_for(const Properties& now) const {
    const auto facts = [&](const RowStatistics& own) {
        return std::tuple(own.empty, own.positive, own.negative, own.zero, own.non_finite,
                          2 * own.balanced >= rows - own.empty, own.radius > 0.9);
    };
    return is_hermitian == now.is_hermitian && facts(statistics) == facts(now.rows);
}

Config on_nodes(const Traits& A, const Config& pc, const char* key) {
    if (A.nodes.size == 1) return pc;
    Config sized = pc.with_value(key, A.nodes.size);
    if (!A.nodes.by_field && !A.nodes.have_border) return sized;
    const Config wrapper = Config(A.nodes.by_field ? "interleave" : "pad")
                               .with_value("unknowns_per_node", A.nodes.size)
                               .with_child("inner", sized);
    return A.nodes.first_row > 0 ? wrapper.with_value("first_row", A.nodes.first_row) : wrapper;
}

std::string describe(const Traits& A, bool is_complex) {
    std::string words = text("the matrix is ",
                             A.is_complex_symmetric ? "complex symmetric"
                                                    : text(A.is_hermitian ? "" : "not ",
                                                           is_complex ? "Hermitian" : "symmetric"),
                             ", with ",
                             !A.has_full_diagonal()      ? "zeros on the diagonal"
                             : !A.has_one_sign()         ? "both signs on the diagonal"
                             : A.statistics.negative > 0 ? "a negative diagonal"
                                                         : "a positive diagonal");
    if (A.has_turned_signs) words += ", constraints whose signs are turned";
    if (A.statistics.empty > 0) words += text(", ", A.statistics.empty, " empty rows");
    if (A.statistics.has_uneven_rows()) words += ", rows of very different sizes";
    if (A.nodes.size > 1)
        words += text(", ", A.nodes.size, " unknowns a node",
                      A.nodes.by_field      ? " that are stored field by field"
                      : A.nodes.have_border ? " and a few rows outside the nodes"
                                            : "");
    if (const int count = A.nodes.elliptic_count(); A.has_coupled_nodes())
        words += count == 1
                     ? text(", of which field ", A.nodes.first_elliptic(), " is elliptic")
                     : text(", of which ", count == 0 ? "none" : text(count), " are elliptic");
    if (A.has_small_separators) words += ", a graph with small separators";
    if (A.has_hubs()) words += ", a few very long rows";
    if (A.has_one_sign() && A.is_like_diffusion() && !A.has_coupled_nodes())
        words += ", and rows that sum to about zero, as in diffusion";
    return words;
}

#define KRYLITH_INSTANTIATE(T) template Traits traits_of(const Operator<T>&, const Inputs&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
