#include "solvers/multigrid/unlike_fields.hpp"

#include <limits>

#include "formats/analysis/nodes.hpp"
#include "formats/sparse/derived.hpp"
#include "formats/sparse/small_block.hpp"
#include "solvers/fields/cpr.hpp"
#include "solvers/precond/builders.hpp"
#include "solvers/transform/transformed.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

template <class T>
struct InvertOwnBlock {
    CsrView<T> A, inverses;
    int size;
    double noise;

    KRYLITH_FUNCTION void operator()(Index node) const {
        const Index first = node * size;
        inverses.offsets.set(first, first * size);
        if (first == inverses.rows) return;
        SmallBlock<T> block;
        block.size = size;
        block.read(A, first, first);
        block.invert(noise);
        for (int r = 0; r < size; ++r) {
            inverses.offsets.set(first + r, (first + r) * size);
            for (int c = 0; c < size; ++c) {
                inverses.columns.set((first + r) * size + c, first + c);
                inverses.values[(first + r) * size + c] = Number<T>(block.at[r][c]);
            }
        }
    }
};

/// Each node must lie on one rank.
template <Scalar T>
SystemMatrix<T> inverse_of_own_blocks(const SystemMatrix<T>& A, int size) {
    return SystemMatrix<T>::derive({A}, [=](bool /*plans*/) {
        const Csr<T> own = storage_of(A.block()).csr();
        Csr<T> inverses =
            Csr<T>::on(Pattern::allocate(A.device(), A.rows(), A.rows(), A.rows() * size));
        for_each(A.device(), A.rows() / size + 1,
                 InvertOwnBlock<T>{CsrView<T>(own), CsrView<T>(inverses), size,
                                   64 * std::numeric_limits<Real<T>>::epsilon()});
        const Overlap rows(A.range());
        return DistributedCsr<T>{std::move(inverses), rows, rows};
    });
}

}  // namespace

// No diagonal smooths such fields, and no one's errors tell of another's. Those of a solid do, and
// its incomplete factors may be unstable.
template <Scalar T>
AmgOptions<T> UnlikeFields<T>::options_for(const SystemMatrix<T>& A, AmgOptions<T> options,
                                           bool has_near_null) {
    const int unknowns = options.unknowns_per_node;
    if (unknowns > RowStatistics::largest_node) return options;
    if (options.coarsening == AmgCoarsening::automatic && unknowns > 1 && !options.transfer &&
        !has_near_null && !A.properties().is_hermitian &&
        !NodeFinder<T>::of_size(A, unknowns).are_like_a_solid())
        options.coarsening = AmgCoarsening::fields;
    if (options.coarsening == AmgCoarsening::fields && !options.smoother)
        options.smoother = [unknowns](const Matrix<T>& level) {
            return make_block_ilu<T>(level, {unknowns});
        };
    return options;
}

template <Scalar T>
std::optional<Operator<T>> UnlikeFields<T>::around_levels(const SystemMatrix<T>& A,
                                                          AmgOptions<T> options, Levels levels_of) {
    const bool is_free = options.coarsening == AmgCoarsening::automatic;
    if (!(is_free || options.coarsening == AmgCoarsening::fields) || options.transfer ||
        options.near_null_space || options.found_vectors > 0 || A.properties().is_hermitian)
        return std::nullopt;
    const Nodes nodes = NodeFinder<T>::of_size(
        A, options.unknowns_per_node > 0 ? options.unknowns_per_node : A.block_size());
    if (nodes.have_constraints) return std::nullopt;
    // A coarse correction of a field that a pressure carries along would amplify errors.
    if (is_free && !options.smoother && nodes.have_a_pressure()) {
        options.unknowns_per_node = 1;
        return make_cpr<T>(
            A, nodes.size, nodes.first_elliptic(),
            {[&](const SystemMatrix<T>& pressure) { return levels_of(pressure, options); },
             [&](const SystemMatrix<T>& all) { return make_block_ilu<T>(all, {nodes.size}); }});
    }
    if (!nodes.are_crossed) return std::nullopt;
    // Dividing by the nodes' own blocks puts each field's equation in its place.
    options.unknowns_per_node = nodes.size;
    options.coarsening = AmgCoarsening::fields;
    return with_whole_nodes<T>(
        A, nodes.size, {}, [&](const SystemMatrix<T>& whole, const Inputs& /*inputs*/) {
            const SystemMatrix<T> inverse = inverse_of_own_blocks(whole, nodes.size);
            return levels_of(Derived<T>::product(inverse, whole), options) * inverse;
        });
}

KRYLITH_INSTANTIATE_CLASS(UnlikeFields);

}  // namespace krylith::detail
