#pragma once

#include <optional>

#include <krylith/algebra.hpp>

#include "device/primitives.hpp"
#include "formats/distributed/network.hpp"

namespace krylith::detail {

class Halo;

/// Between a rank's own numbers for the rows that it knows and the global ones, in a kernel.
struct Numbering {
    /// The global number of the first own row, and how many those are.
    Index first, own;
    /// The ghosts that come before the own rows, and all of them.
    Index below, ghost_count;
    const Index* ghosts;

    /// The global numbers themselves.
    static Numbering whole(Index rows) { return {0, rows, 0, 0, nullptr}; }
    /// Just these rows. `local` needs them in ascending order.
    static Numbering listed(const Index* rows, Index count) { return {0, 0, count, count, rows}; }

    KRYLITH_FUNCTION Index size() const { return own + ghost_count; }
    KRYLITH_FUNCTION bool is_own(Index i) const { return i >= below && i < below + own; }
    KRYLITH_FUNCTION Index global(Index i) const {
        return is_own(i) ? first + i - below : ghosts[i < below ? i : i - own];
    }
    /// -1 for a row that is not known.
    KRYLITH_FUNCTION Index local(Index row) const {
        if (row >= first && row < first + own) return row - first + below;
        const Index k =
            IndexPointer{const_cast<Index*>(ghosts), true}.lower_bound(0, ghost_count, row);
        return k == ghost_count || ghosts[k] != row ? -1 : k < below ? k : k + own;
    }
};

/// The rows of a space that a rank knows: its own, and *ghosts*, which are copies of other ranks'.
/// It numbers them in their global order, so sorted columns stay sorted, and ties and sums go as
/// they do in one process. There, it has no ghosts and costs nothing.
class Overlap {
public:
    /// `wanted` are global numbers, in any order; own ones are ignored. With each comes the rest of
    /// its node, and the ranks own whole nodes.
    explicit Overlap(const Space& space, std::vector<Index> wanted = {}, int node_size = 1);

    const Space& space() const { return space_; }
    const Device& device() const { return space_.device(); }
    bool is_distributed() const { return space_.distribution() != nullptr; }
    int node_size() const { return node_size_; }
    const std::vector<Index>& ghosts() const { return shared_->ghosts; }
    Numbering numbering() const {
        return {space_.first_row(), space_.rows(), first_own_, std::ssize(ghosts()),
                shared_->on_device.data()};
    }
    /// Only the own rows, with the first of them in the place of the global row 0.
    Numbering counted_from_own() const { return {0, space_.rows(), first_own_, 0, nullptr}; }
    Index size() const { return space_.rows() + std::ssize(ghosts()); }
    Index first_own() const { return first_own_; }
    std::size_t bytes() const;

    Overlap with(std::vector<Index> more) const;
    Overlap own_only() const { return Overlap(space_, {}, node_size_); }
    /// With a row for each node, and the other way round.
    Overlap of_nodes() const;
    Overlap of_unknowns(int node_size) const;

    template <class Element>
    View<Element> own_part(const View<Element>& known) const {
        return known.block(first_own_, 0, space_.rows(), known.cols()).over(space_);
    }
    template <Scalar T>
    MultiVector<T> without_ghosts(MultiVector<T> known) const {
        return is_distributed() ? clone(own_part(known.view())) : std::move(known);
    }

    // All ranks make the calls below together.
    Halo& halo() const;
    /// Overwrites the ghosts' items with their owners'. An item has a multiple of 4 bytes.
    void share(void* items, std::size_t item_bytes) const;
    template <class Item>
    void share(const kernels::Array<Item>& items) const {
        share(items.data(), sizeof(Item));
    }
    /// From items over another overlap of this space. In one process it borrows them.
    template <class Item>
    kernels::Array<Item> take(const kernels::Array<Item>& items, const Overlap& from) const {
        if (!is_distributed()) return borrowed(items);
        kernels::Array<Item> known(device(), size());
        copy_within(device(), known.data() + first_own_, items.data() + from.first_own_,
                    space_.rows() * sizeof(Item));
        share(known);
        return known;
    }
    /// From a rank's own rows. Empty in one process, where those are all.
    template <Scalar T>
    std::optional<MultiVector<T>> copy_with_ghosts(const View<const T>& own) const {
        if (!is_distributed()) return std::nullopt;
        MultiVector<T> known(device(), size(), own.cols());
        copy(own, own_part(known.view()));
        for (Index j = 0; j < own.cols(); ++j) share(known.column(j).data(), sizeof(T));
        return known;
    }
    template <Scalar T>
    MultiVector<T> with_ghosts(MultiVector<T> own) const {
        return is_distributed() ? *copy_with_ghosts<T>(own) : std::move(own);
    }

    /// The same memory, which the caller keeps alive.
    template <class Item>
    static kernels::Array<Item> borrowed(const kernels::Array<Item>& items) {
        return kernels::Array<Item>(
            Buffer(items.device(), items.data(), items.bytes(), std::make_shared<char>()));
    }

private:
    struct Shared {
        std::vector<Index> ghosts;
        kernels::Array<Index> on_device;
        /// Made when it is first needed.
        std::shared_ptr<Halo> halo{};
    };

    Space space_;
    int node_size_;
    Index first_own_;
    std::shared_ptr<Shared> shared_;
};

}  // namespace krylith::detail
