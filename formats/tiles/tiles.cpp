#include <iomanip>

#include "device/block.hpp"
#include "formats/layout.hpp"
#include "formats/sparse/cells.hpp"
#include "formats/tiles/encode.hpp"
#include "formats/tiles/product.hpp"
#include "formats/tiles/rows.hpp"
#include "formats/tiles/value_table.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

template <Scalar T>
class Tiles final : public Layout<T> {
public:
    Tiles(std::shared_ptr<const TileIndex> index, Values<T> values,
          std::optional<ValueTable<T>> table)
        : index_(std::move(index)),
          values_(std::move(values)),
          table_(std::move(table)),
          dots_(device(), index_->words.size() / warp_lanes) {}
    /// The index was made for these values.
    Tiles(const std::shared_ptr<const TileIndex>& index, const Number<T>* given)
        : Tiles(index, Values<T>(index->device(), index->value_count()), std::nullopt) {
        rows().fill(given, values_.data(), false);
        if (index_->node_size == 1) table_ = ValueTable<T>::of(values_);
        if (table_) values_ = Values<T>(device());
    }

    bool prepare(Index columns) override {
        const Index needed = PanelProduct<T>::scratch_size(*index_);
        if (scratch_.size() == needed || lacks_scratch_ ||
            !PanelProduct<T>::suits(*index_, columns))
            return false;
        try {
            scratch_ = Values<T>(device(), needed);
        } catch (const Error& error) {
            if (error.kind() != Error::Kind::out_of_memory) throw;
            lacks_scratch_ = true;
        }
        return !lacks_scratch_;
    }
    void multiply(const Operands<T>& operands) const override {
        operands.require_short_stride();
        if (PanelProduct<T>::suits(*index_, operands.columns))
            return PanelProduct<T>::run(*index_, {operands, entries()},
                                        scratch_.size() > 0 ? scratch_.data() : nullptr);
        ColumnProduct<T>::run(*index_, {operands, entries()}, dots_.data());
    }
    bool favours_row_major() const override { return true; }
    bool fuses_dot(const Operands<T>& operands) const override {
        return operands.is_plain_column();
    }
    void accurate_residual(const Residual<T>& residual) const override {
        rows().accurate_residual(residual);
    }
    void over_rows(const RowPass<T>& pass) const override { rows().run(pass); }
    void copy_diagonal(const View<T>& diagonal) const override { rows().copy_diagonal(diagonal); }

    Pattern pattern() const override {
        Pattern pattern = without_columns();
        rows().decode(static_cast<int*>(pattern.columns.data()), nullptr);
        return pattern;
    }
    Csr<T> csr(std::shared_ptr<const Pattern> known) const override {
        Csr<T> decoded{known ? known : std::make_shared<const Pattern>(without_columns()),
                       Values<T>(device(), index_->entries)};
        rows().decode(known ? nullptr : static_cast<int*>(decoded.pattern->columns.data()),
                      decoded.values.data());
        return decoded;
    }
    Stored store(const Number<T>* values) override {
        if (!table_)
            return rows().fill(values, values_.data(), true) ? Stored::in_place : Stored::unfit;
        Values<T> placed(device(), index_->value_count());
        if (!rows().fill(values, placed.data(), true)) return Stored::unfit;
        if (table_->take(placed)) return Stored::in_place;
        table_.reset();
        values_ = std::move(placed);
        return Stored::moved;
    }
    LayoutPointer<T> clone() const override {
        return std::make_unique<Tiles>(index_, values_.clone(),
                                       table_ ? std::optional(table_->clone()) : std::nullopt);
    }
    LayoutPointer<Single<T>> rounded() const override {
        return std::make_unique<Tiles<Single<T>>>(
            index_, RoundedValues<T>::of(values_),
            table_ ? std::optional(table_->rounded()) : std::nullopt);
    }
    void round_into(Layout<Single<T>>& copy) const override {
        auto& to = dynamic_cast<Tiles<Single<T>>&>(copy);
        table_ ? table_->round_into(to.table_.value())
               : RoundedValues<T>::write(values_, to.values_);
    }

    std::size_t bytes() const override {
        return index_->bytes() + (table_ ? table_->bytes() : values_.bytes()) + dots_.bytes() +
               scratch_.bytes();
    }
    std::size_t product_bytes() const override {
        return index_->product_bytes(table_ ? 1 : sizeof(T));
    }
    std::string details() const override {
        const int size = index_->node_size;
        const double saved = 1 - static_cast<double>(index_->stored * size * size) /
                                     static_cast<double>(index_->entries);
        return text(
            "  tiles: ", index_->tiles.size(), " groups of neighbouring rows, so 16 bits ",
            size == 1 ? "an entry" : text("a block of ", size, " x ", size),
            saved > 0 ? text("; ", std::fixed, std::setprecision(1), 100 * saved,
                             "% of the values equal their mirror images, so not stored")
                      : "",
            table_ ? text("; only ", table_->count(), " values are distinct, so a byte names each")
                   : "",
            lacks_scratch_ ? "; there was no memory for row-major copies of columns" : "", "\n");
    }

private:
    template <Scalar>
    friend class Tiles;

    const Device& device() const { return index_->device(); }
    TileEntries<T> entries() const {
        return {index_->view(), table_ ? table_->distinct() : values_.data(),
                table_ ? table_->numbers() : nullptr};
    }
    TileRows<T> rows() const { return {*index_, entries()}; }
    Pattern without_columns() const {
        return {index_->rows(), index_->rows(), index_->offsets.clone(),
                IndexArray(device(), index_->entries)};
    }

    std::shared_ptr<const TileIndex> index_;
    /// Empty while the table holds them.
    Values<T> values_;
    std::optional<ValueTable<T>> table_;
    Array<Wide<T>> dots_;
    Values<T> scratch_{device()};
    /// Products are slower without it, but need no more memory.
    bool lacks_scratch_ = false;
};

/// Nodes of 4 or 6 rows are taken as two smaller ones.
BlockPattern largest_nodes(const std::shared_ptr<const Pattern>& pattern) {
    for (const int size : {3, 2}) {
        if (auto nodes = BlockPattern::of(pattern, size)) return std::move(*nodes);
    }
    return {pattern, 1, 1};
}

}  // namespace

template <Scalar T>
LayoutPointer<T> make_tiles(const std::shared_ptr<const Pattern>& pattern, const Number<T>* values,
                            bool shares_pairs) {
    // Places count in 32 bits, with room to spare for tiles that are not full.
    if (pattern->rows != pattern->cols || pattern->offsets.wide() || pattern->rows > 1 << 27 ||
        pattern->longest_row() > longest_walk || has_diagonals(*pattern))
        return nullptr;
    const BlockPattern nodes = largest_nodes(pattern);
    auto index = TileEncoder<T>::encode(
        nodes, values, shares_pairs ? TileEncoder<T>::symmetry_of(nodes, values) : Symmetry::none);
    if (!index) return nullptr;
    // Each entry of the slices has an index, and reads x through the cache. Without an order, the
    // index is wide and x takes a sector of its own.
    const std::size_t in_slices = pattern->entries() * (sizeof(T) + 3) +
                                  (is_scrambled(*nodes.blocks) ? 9 : 2) * nodes.blocks->entries(),
                      gathered = index->nodes.size() * nodes.height * sizeof(T);
    if (index->product_bytes(sizeof(T)) + gathered > in_slices ||
        ColumnProduct<T>::shared_bytes(*index) + ValueTable<T>::room * int{sizeof(T)} >
            most_shared_bytes(pattern->device()))
        return nullptr;
    index->offsets = pattern->offsets.clone();
    index->entries = pattern->entries();
    return std::make_unique<Tiles<T>>(std::make_shared<const TileIndex>(std::move(*index)), values);
}

#define KRYLITH_INSTANTIATE(T)                                                     \
    template LayoutPointer<T> make_tiles<T>(const std::shared_ptr<const Pattern>&, \
                                            const Number<T>*, bool);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
