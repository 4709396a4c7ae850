#include "formats/auxiliary/keeper.hpp"

#include "device/backend.hpp"
#include "formats/matrix_impl.hpp"

namespace krylith::detail {
namespace {

/// Diagonals need no index as they are, and a graph with hubs has no small neighbourhoods.
bool suits_tiles(const SlicedIndex& index) {
    return index.rows == index.cols && !index.is_renumbered() &&
           2 * index.counts.entries(Encoding::diagonals) < index.entries;
}

/// False if the memory ran out: the slices do without an auxiliary format.
bool fits(const std::function<void()>& work) {
    try {
        work();
        return true;
    } catch (const Error& error) {
        if (error.kind() != Error::Kind::out_of_memory) throw;
        return false;
    }
}

}  // namespace

template <Scalar T>
AuxiliaryKeeper<T>::AuxiliaryKeeper(const SlicedStorage<T>& slices, Index longest_row) {
    if (!fits([&] { auxiliary_ = AuxiliaryFormats<T>::stencils(slices, longest_row); })) {
        tiling_ = Tiling::lacked_memory;
    } else if (!auxiliary_ && suits_tiles(slices.index) && longest_row <= longest_walk) {
        tiling_ = Tiling::awaited;
    }
}

template <Scalar T>
AuxiliaryKeeper<T> AuxiliaryKeeper<T>::clone() const {
    AuxiliaryKeeper copy;
    copy.tiling_ = tiling_;
    copy.shares_pairs_ = shares_pairs_;
    if (auxiliary_ && !fits([&] { copy.auxiliary_ = auxiliary_->clone(); }))
        copy.tiling_ = Tiling::lacked_memory;
    return copy;
}

template <Scalar T>
void AuxiliaryKeeper<T>::prepare(const SlicedStorage<T>& slices, const Csr<T>* entries) {
    if (tiling_ == Tiling::awaited && products_ >= products_for_tiles &&
        Recording::active() == nullptr &&
        !Backend::of(slices.index.device()).is_captured_by_caller())
        make_tiles(slices, entries);
}

template <Scalar T>
void AuxiliaryKeeper<T>::expect_many_products(const SlicedStorage<T>& slices,
                                              const Csr<T>* entries) {
    products_ = products_for_tiles;
    prepare(slices, entries);
}

template <Scalar T>
void AuxiliaryKeeper<T>::make_tiles(const SlicedStorage<T>& slices, const Csr<T>* entries) {
    const bool has_fitted = fits([&] {
        std::optional<Csr<T>> loaded;
        if (entries == nullptr) loaded = SlicedValues<T>::load(slices);
        auxiliary_ =
            AuxiliaryFormats<T>::tiles(loaded ? *loaded : *entries, slices.bytes(), shares_pairs_);
    });
    tiling_ = has_fitted ? Tiling::never : Tiling::lacked_memory;
}

template <Scalar T>
bool AuxiliaryKeeper<T>::follow(const SlicedStorage<T>& slices, IndexPointer offsets,
                                const kernels::Number<T>* values) {
    if (!auxiliary_) return true;
    Followed outcome = Followed::lost;
    const bool has_fitted = fits([&] { outcome = auxiliary_->follow(slices, offsets, values); });
    if (outcome != Followed::lost) return outcome == Followed::kept;
    auxiliary_.reset();
    shares_pairs_ = false;
    tiling_ = !has_fitted                 ? Tiling::lacked_memory
              : suits_tiles(slices.index) ? Tiling::awaited
                                          : Tiling::never;
    prepare(slices);
    return false;
}

template <Scalar T>
std::string AuxiliaryKeeper<T>::details() const {
    if (auxiliary_)
        return text(auxiliary_->details(), "  a product with one column reads ",
                    auxiliary_->product_bytes(), " bytes of these, and not the slices\n");
    return tiling_ == Tiling::awaited ? text("  tiles will be tried after ", products_for_tiles,
                                             " products, or for a long solve\n")
           : tiling_ == Tiling::lacked_memory
               ? "  there was no memory for a faster layout beside the slices\n"
               : "";
}

KRYLITH_INSTANTIATE_CLASS(AuxiliaryKeeper);

}  // namespace krylith::detail
