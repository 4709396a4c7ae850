#include <iomanip>

#include "device/total.hpp"
#include "formats/auxiliary/format.hpp"
#include "formats/auxiliary/tiles/encode.hpp"
#include "formats/auxiliary/tiles/product.hpp"
#include "formats/auxiliary/tiles/value_table.hpp"
#include "formats/sparse/cells.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// Each thread of each tile fetches its run's values. Counts the runs in which a pair has come
/// apart, if it `checks_pairs`.
template <class T, int Size>
struct FillRuns {
    /// Entries whose loads are under way together.
    static constexpr int batch = Size == 1 ? 4 : 1;
    TileView index;
    IndexPointer offsets;
    const Number<T>* given;
    Number<T>* values;
    bool checks_pairs;

    using Block = Sums<Number<T>, Size * Size>;
    /// The block at that place in a node's rows, or zeros for a node of -1.
    KRYLITH_FUNCTION Block block_of(int node, int place) const {
        Block block;
        for (int r = 0; r < Size; ++r) {
            const Index first =
                node < 0 ? 0 : offsets[Index{node} * Size + r] + Index{place} * Size;
            for (int c = 0; c < Size; ++c)
                block[r * Size + c] = node < 0 ? Number<T>(0) : given[first + c];
        }
        return block;
    }
    KRYLITH_FUNCTION Index operator()(Index k) const {
        const Tile tile = index.tiles[k / tile_threads];
        const Index thread = k % tile_threads, end = tile.first_step + tile.steps;
        const int* nodes = index.nodes + tile.first_node;
        int node = index.starts[k];
        bool is_whole = true;
        for (Index step = tile.first_step; step < end; step += batch) {
            TileCode codes[batch];
            EntrySource sources[batch];
            Block blocks[batch], images[batch];
            for (int b = 0; b < batch; ++b) {
                const Index at = (step + b) * tile_threads + thread;
                codes[b].bits = step + b < end ? index.codes[at] : 0;
                sources[b] = step + b < end ? index.sources[at] : EntrySource{EntrySource::none, 0};
            }
            for (int b = 0; b < batch; ++b) {
                blocks[b] = block_of(sources[b].own == EntrySource::none ? -1 : nodes[node],
                                     sources[b].own);
                images[b] =
                    block_of(!checks_pairs || codes[b].slot() == 0 ? -1 : nodes[codes[b].node()],
                             sources[b].mirror);
                node += int{codes[b].is_last()};
            }
            for (int b = 0; b < batch && step + b < end; ++b) {
                for (int e = 0; e < Size * Size; ++e) {
                    values[((step + b) * Size * Size + e) * tile_threads + thread] = blocks[b][e];
                    const Number<T> image =
                        conj_if(index.conjugate, images[b][e % Size * Size + e / Size]);
                    is_whole &= codes[b].slot() == 0 || identical(blocks[b][e], image);
                }
            }
        }
        return Index{checks_pairs && !is_whole};
    }
};

template <Scalar T>
class Tiles final : public AuxiliaryFormat<T> {
public:
    /// The index was made for A's values.
    Tiles(TileIndex index, const Csr<T>& A, Index blocks)
        : index_(std::make_shared<const TileIndex>(std::move(index))),
          values_(A.values.device(), index_->value_count()),
          dots_(values_.device(), index_->tiles.size()),
          blocks_(blocks) {
        fill(A.pattern->offsets.pointer(), A.values.data(), false);
        if (index_->node_size == 1) table_ = ValueTable<T>::of(values_);
        if (table_) values_ = Values<T>(values_.device());
    }
    Tiles(const Tiles& other)
        : index_(other.index_),
          values_(other.values_.clone()),
          dots_(values_.device(), other.dots_.size()),
          blocks_(other.blocks_) {
        if (other.table_) table_ = other.table_->clone();
    }

    void multiply(const Operands<T>& operands) const override {
        multiply_tiles<T>(*index_,
                          {operands, index_->view(), table_ ? table_->distinct() : values_.data(),
                           table_ ? table_->numbers() : nullptr, dots_.data()});
    }
    Followed follow(const SlicedStorage<T>& /*slices*/, IndexPointer offsets,
                    const Number<T>* values) override {
        if (table_) values_ = Values<T>(values_.device(), index_->value_count());
        if (!fill(offsets, values, true)) return Followed::lost;
        if (!table_) return Followed::kept;
        if (!table_->take(values_)) {
            table_.reset();
            return Followed::moved;
        }
        values_ = Values<T>(values_.device());
        return Followed::kept;
    }
    std::unique_ptr<AuxiliaryFormat<T>> clone() const override {
        return std::make_unique<Tiles>(*this);
    }

    std::size_t bytes() const override {
        return product_bytes() + index_->sources.bytes() + dots_.bytes();
    }
    std::size_t product_bytes() const override {
        return index_->product_bytes() + (table_ ? table_->bytes() : values_.bytes());
    }
    std::string details() const override {
        const int size = index_->node_size;
        const double saved = 1 - static_cast<double>(index_->stored) / static_cast<double>(blocks_);
        return text(
            "  tiles: ", index_->tiles.size(), " groups of neighbouring rows, so 16 bits ",
            size == 1 ? "an entry" : text("a block of ", size, " x ", size),
            saved > 0 ? text("; ", std::fixed, std::setprecision(1), 100 * saved,
                             "% of the values equal their mirror images, so not stored")
                      : "",
            table_ ? text("; only ", table_->count(), " values are distinct, so a byte names each")
                   : "",
            "\n");
    }

private:
    /// False if a pair has come apart.
    bool fill(IndexPointer offsets, const Number<T>* values, bool checks_pairs) {
        return index_->node_size == 1   ? fill_nodes<1>(offsets, values, checks_pairs)
               : index_->node_size == 2 ? fill_nodes<2>(offsets, values, checks_pairs)
                                        : fill_nodes<3>(offsets, values, checks_pairs);
    }
    template <int Size>
    bool fill_nodes(IndexPointer offsets, const Number<T>* values, bool checks_pairs) {
        return total(values_.device(), index_->starts.size(),
                     FillRuns<T, Size>{index_->view(), offsets, values, values_.data(),
                                       checks_pairs}) == 0;
    }

    std::shared_ptr<const TileIndex> index_;
    /// Empty while the table holds them.
    Values<T> values_;
    std::optional<ValueTable<T>> table_;
    Array<Wide<T>> dots_;
    /// Of the matrix, stored or not.
    Index blocks_;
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
auto AuxiliaryFormats<T>::tiles(const Csr<T>& A, std::size_t rival_bytes, bool shares_pairs)
    -> Pointer {
    const Pattern& pattern = *A.pattern;
    const Device& device = pattern.device();
    // Places count in 32 bits, with room to spare for tiles that are not full.
    if (pattern.offsets.wide() || pattern.rows > 1 << 27) return nullptr;
    const BlockPattern nodes = largest_nodes(A.pattern);
    const Symmetry symmetry =
        shares_pairs ? TileEncoder<T>::symmetry_of(nodes, A.values.data()) : Symmetry::none;
    // Each entry of the slices reads x through the cache, and without an order a sector of its own.
    rival_bytes += (is_scrambled(*nodes.blocks) ? 8 : 2) * nodes.blocks->entries();

    auto index = TileEncoder<T>::encode(nodes, A.values.data(), symmetry,
                                        node_room_for(nodes.height * sizeof(T)));
    if (!index) return nullptr;
    const std::size_t gathered = index->nodes.size() * nodes.height * sizeof(T);
    if (index->product_bytes() + index->value_count() * sizeof(T) + gathered > rival_bytes)
        return nullptr;
    if constexpr (built_with_cuda) {
        // A kernel's own variables take some too.
        if (device.is_cuda() &&
            (index->shared_count() + ValueTable<T>::room) * int{sizeof(T)} + 1024 >
                gpu_sizes(device).shared_bytes)
            return nullptr;
    }
    return std::make_unique<Tiles<T>>(std::move(*index), A, nodes.blocks->entries());
}

#define KRYLITH_INSTANTIATE(T)                                                                   \
    template AuxiliaryFormats<T>::Pointer AuxiliaryFormats<T>::tiles(const Csr<T>&, std::size_t, \
                                                                     bool);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
