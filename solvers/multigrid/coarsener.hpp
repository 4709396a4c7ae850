#pragma once

#include <krylith/multigrid.hpp>

#include "formats/sparse/block_spgemm.hpp"
#include "formats/system_matrix.hpp"

namespace krylith::detail {

/// What the set-up reads of a level's matrix.
template <Scalar T>
struct LevelEntries {
    const SystemMatrix<T>& A;
    /// With its neighbours. Without the entries that `Hubs` takes out, unless the transfers are the
    /// user's.
    DistributedCsr<T> csr;
    /// These two have the ghosts' rows too.
    MultiVector<T> diagonal;
    /// See `RowSurvey::scaling`.
    MultiVector<T> scaling;
    bool hermitian;
    Index coarsest_rows;

    View<const T> own_scaling() const { return csr.known_rows.own_part(scaling.view()); }
};

/// The most entries that a Galerkin product may have: in A P, and in R A P.
struct FillLimit {
    Index product = INT64_MAX, result = INT64_MAX;
};

/// A's covers its entries. P has exactly its own. Both have the rows and columns that those know.
struct NodePatterns {
    BlockPattern A, P;
};

/// The way between a level and the next.
template <Scalar T>
struct CsrTransfer {
    DistributedCsr<T> P;
    /// The adjoint of R, where that is not P.
    std::optional<DistributedCsr<T>> Q{};
    /// Where the next level's rows are a subset of this one's: for each known row its number there,
    /// or -1.
    std::optional<kernels::Array<int>> coarse_numbers{};
    FillLimit limit{};
    /// Where nodes have several unknowns: the patterns between the nodes.
    std::optional<NodePatterns> nodes{};
};

/// Makes the transfers of one hierarchy, from the finest level down.
template <Scalar T>
class Coarsener {
public:
    virtual ~Coarsener() = default;

    /// From the next level down. Empty ends the hierarchy. All ranks decide alike.
    virtual std::optional<CsrTransfer<T>> coarsen(const LevelEntries<T>& level) = 0;
    /// A sparser transfer without a limit, in place of the last one, which went over its own.
    virtual std::optional<CsrTransfer<T>> thin_out(const LevelEntries<T>& /*level*/) { return {}; }

    /// True if `refresh` can give new values on the same patterns. Otherwise values that have
    /// drifted get a new hierarchy.
    virtual bool keeps_patterns() const { return false; }
    virtual std::optional<CsrTransfer<T>> refresh(std::size_t /*depth*/,
                                                  const LevelEntries<T>& /*level*/) {
        return {};
    }

    /// True if a V-cycle over its levels is likely to need more iterations the more of them there
    /// are.
    virtual bool loses_with_depth() const { return false; }
    /// True if its coarse corrections are too small for smooth errors.
    virtual bool falls_short() const { return false; }
    virtual std::string name() const = 0;
    virtual std::size_t bytes() const { return 0; }
};

template <Scalar T>
class Coarseners {
public:
    using Pointer = std::unique_ptr<Coarsener<T>>;

    /// Empty `near_null` stands for the default. With `may_hide_fields` it looks for fields that
    /// form no nodes.
    static Pointer aggregation(int unknowns_per_node, double strength, MultiVector<T> near_null,
                               bool may_hide_fields);
    /// Aggregation that keeps the fields of a node apart. Smoothing suits none that is carried
    /// along.
    static Pointer by_fields(const Device& device, int unknowns_per_node, double strength,
                             bool smooths);
    static Pointer classical(const Device& device, double strength);
    static Pointer given(typename AmgOptions<T>::TransferFunction transfer);
};

}  // namespace krylith::detail
