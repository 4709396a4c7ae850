#pragma once

#include "formats/sparse/spgemm.hpp"
#include "solvers/multigrid/aggregation.hpp"
#include "solvers/multigrid/coarsener.hpp"

namespace krylith::detail {

/// The way from one level to the next by aggregation, less what depends on the matrix's values.
template <Scalar T>
class Prolongator {
public:
    /// Aggregates A's nodes, and replaces `near_null`, which has the own rows, by that of the next
    /// level. Empty `near_null` stands for the default. Empty `by_affinity` leaves it to the
    /// matrix whether fields must be told apart.
    Prolongator(const LevelEntries<T>& level, int unknowns_per_node, double strength,
                std::optional<bool> by_affinity, MultiVector<T>& near_null);

    Index coarse_rows() const { return tentative_.known_columns.space().global_rows(); }
    bool is_by_affinity() const { return by_affinity_; }
    /// More than a few rows have a weak connection.
    bool has_weak_ties() const { return has_weak_ties_; }
    /// No row is 1.5 times as long as the average.
    bool is_regular() const { return is_regular_; }
    std::size_t bytes() const;

    /// The near-null vectors, cut up by the aggregates.
    CsrTransfer<T> tentative() const { return {.P = tentative_.clone(), .nodes = nodes_}; }
    /// (I - 4/3 scaling A') times that, where A' is the strong and Hermitian part of A. The row of
    /// a hub is not smoothed. With `may_repeat`, a result with short rows is smoothed once more.
    CsrTransfer<T> smoothed(const LevelEntries<T>& level, bool may_repeat);
    bool is_smoothed_twice() const { return second_lengths_.has_value(); }

private:
    /// The one near-null vector, if weak entries are lumped by it. `ones` holds the default one.
    const kernels::Number<T>* lumping_vector(std::optional<MultiVector<T>>& ones) const;

    /// Makes `tentative_`, and returns the next level's vectors. `near_null` has the own rows.
    MultiVector<T> orthonormalise(const LevelEntries<T>& level, const Aggregates& aggregates,
                                  const View<const T>& near_null);

    /// With the rows of the level's ghosts too.
    DistributedCsr<T> tentative_;
    /// 0 for an entry that smoothing leaves out. Empty if there can be none.
    kernels::Array<std::uint8_t> strengths_;
    /// Where a node is one row with one vector, weak entries are left out, and lumped by that
    /// vector. The default vector, all ones, is not kept.
    bool filters_ = false;
    Values<T> near_null_;
    bool has_weak_ties_ = false, is_regular_ = false, has_hubs_ = false, by_affinity_ = false;
    Index longest_row_ = 0, hub_length_ = 0;
    /// With several unknowns a node and no hubs, the products go by blocks. Otherwise `lengths_` is
    /// kept.
    std::optional<NodePatterns> nodes_;
    std::optional<BlockPattern> smoothed_nodes_;
    RowLengths lengths_, second_lengths_;
};

}  // namespace krylith::detail
