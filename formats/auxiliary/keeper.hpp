#pragma once

#include "formats/auxiliary/format.hpp"

namespace krylith::detail {

/// Decides when a matrix's slices get an `AuxiliaryFormat`, and when they lose it. It goes by
/// counts and never by a clock, so the same calls give the same bits.
template <Scalar T>
class AuxiliaryKeeper {
public:
    /// For slices that never get one.
    AuxiliaryKeeper() = default;
    /// Looks for stencils, which cost only a few products. Tiles wait.
    AuxiliaryKeeper(const SlicedStorage<T>& slices, Index longest_row);
    /// For slices that keep this one, which may be null, and get no other.
    explicit AuxiliaryKeeper(std::unique_ptr<AuxiliaryFormat<T>> auxiliary)
        : auxiliary_(std::move(auxiliary)) {}
    AuxiliaryKeeper clone() const;

    /// Null where the slices must do it.
    const AuxiliaryFormat<T>* for_product(const Operands<T>& operands) const {
        return operands.is_plain_column() ? auxiliary_.get() : nullptr;
    }
    /// Of those with one column, outside a graph.
    void count_product() { ++products_; }
    /// Makes the tiles if the products so far would have paid for them, and work may allocate now.
    /// `entries` are the slices', if the caller has them at hand.
    void prepare(const SlicedStorage<T>& slices, const Csr<T>* entries = nullptr);
    void expect_many_products(const SlicedStorage<T>& slices, const Csr<T>* entries = nullptr);
    /// After the slices got these values. False if graphs that were recorded are out of date.
    bool follow(const SlicedStorage<T>& slices, IndexPointer offsets,
                const kernels::Number<T>* values);

    AuxiliaryFormat<T>* auxiliary() const { return auxiliary_.get(); }
    std::string details() const;

private:
    enum class Tiling { never, awaited, lacked_memory };

    void make_tiles(const SlicedStorage<T>& slices, const Csr<T>* entries);

    std::unique_ptr<AuxiliaryFormat<T>> auxiliary_;
    Tiling tiling_ = Tiling::never;
    /// Until new values part a pair.
    bool shares_pairs_ = true;
    Index products_ = 0;
};

}  // namespace krylith::detail
