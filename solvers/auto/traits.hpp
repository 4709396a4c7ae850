#pragma once

#include <krylith/solve.hpp>

#include "formats/analysis/nodes.hpp"

namespace krylith::detail {

/// What the choice knows of an operator. Without entries, only its shape is known.
struct Traits {
    Index rows = 0, cols = 0, entries = 0;
    bool is_square = false, has_entries = false, is_distributed = false, is_dense = false;
    bool is_hermitian = false, is_complex_symmetric = false;
    /// Its constraints have the other rows' sign on the diagonal, and the opposite one beside it.
    bool has_turned_signs = false;
    /// Near-null vectors were given, or coordinates that they follow from.
    bool has_modes = false;
    /// Those, or coordinates that `amg` would take for such.
    bool has_vectors = false;
    /// Its factors would be like those of a 2-D mesh. Only a choice that weighs them finds out.
    bool has_small_separators = false;
    /// Without entries of its own, it is a sum of matrices.
    bool can_be_assembled = false;
    /// Without entries, it has offered its diagonal, whose signs are in `statistics`.
    bool has_only_diagonal = false;
    /// Of a matrix with more rows than columns: whether they differ much in size.
    bool has_uneven_columns = false;
    /// Of a complex wave equation; 0 for any other.
    double phase_per_step = 0;
    RowStatistics statistics{};
    Nodes nodes{};

    bool has_full_diagonal() const {
        return (has_entries || has_only_diagonal) && statistics.zero == 0 &&
               statistics.empty < rows;
    }
    /// As a definite matrix has. Empty rows do not count.
    bool has_one_sign() const {
        return has_full_diagonal() && (statistics.positive == 0 || statistics.negative == 0);
    }
    /// Most rows sum to nearly zero, so the errors that are hard to remove are smooth.
    bool is_like_diffusion() const { return 2 * statistics.balanced >= rows - statistics.empty; }
    /// A few rows are far longer than the usual one, as in a power-law graph.
    bool has_hubs() const {
        return (Index{1} << statistics.log2_longest) >
               std::max<Index>(128, 32 * entries / std::max<Index>(rows, 1));
    }
    Index constraints() const {
        return statistics.zero + std::min(statistics.positive, statistics.negative);
    }
    /// A minority of rows has no diagonal or the other sign, as constraints do.
    bool is_like_saddle_point() const {
        return has_turned_signs || (has_entries && constraints() > 0 && 2 * constraints() <= rows);
    }
    /// Each node's own block can be inverted, and only with it do the fields' equations make sense.
    bool has_coupled_nodes() const {
        return nodes.size > 1 && !nodes.have_constraints && !nodes.are_like_a_solid() &&
               !is_hermitian && !is_complex_symmetric;
    }
    /// Whether a square matrix's new values leave the facts that the ranking starts from.
    bool still_hold_for(const Properties& now) const;
    bool modes_suit_all_fields() const {
        return nodes.elliptic_count() == nodes.size && !nodes.are_crossed && !nodes.have_border;
    }
};

/// All ranks find the same.
template <Scalar T>
Traits traits_of(const Operator<T>& A, const Inputs& inputs);

/// That preconditioner, with A's nodes as its `key`.
Config on_nodes(const Traits& A, const Config& pc, const char* key = "unknowns_per_node");
/// Near-null vectors would tie fields together that differ in kind, and so are passed over there.
inline Config multigrid_for(const Traits& A) {
    const bool passes_over =
        A.has_vectors && A.has_coupled_nodes() && !(A.has_modes && A.modes_suit_all_fields());
    return on_nodes(A, passes_over ? "amg(coarsening=fields)" : "amg");
}

/// What A is like, as a sentence without its full stop.
std::string describe(const Traits& A, bool is_complex);

}  // namespace krylith::detail
