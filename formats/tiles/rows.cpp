#include "formats/tiles/rows.hpp"

#include "device/block.hpp"
#include "device/total.hpp"
#include "formats/identical.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// A `RowPass`, with the columns that a residual has.
template <class Pass>
struct PassOverRows {
    using Sum = typename Pass::Sum;
    static constexpr Index columns = 1;
    Pass pass;

    KRYLITH_FUNCTION static bool wants(Index /*j*/) { return true; }
    template <class N>
    KRYLITH_FUNCTION void subtract(Sum& sum, N value, Index i, Index column, Index /*j*/) const {
        pass.add(sum, i, column, value);
    }
    KRYLITH_FUNCTION void finish(Index i, Index /*j*/, const Sum& sum) const {
        pass.finish(i, sum);
    }
};

template <class T, class Pass>
struct RowTask : TileEntries<T> {
    Pass pass;
};

/// A lane notes in the slots where the mirror images are. Then it sums its piece for each row of a
/// node and each column, and the row's first piece collects those sums.
template <class T, class Pass, class Sum>
class RowThread {
public:
    static constexpr int threads = tile_lanes(1), blocks_at_once = 2;

    /// The entry of that step of that lane.
    struct Slot {
        std::uint16_t lane, step;
    };
    static int shared_bytes(const TileIndex& index) {
        return threads * static_cast<int>(sizeof(Sum) + index.slots_per_node * sizeof(Slot));
    }

    KRYLITH_FUNCTION RowThread(const RowTask<T, Pass>& task, ThreadPlace place)
        : task_(task),
          thread_(place.thread),
          first_lane_(Index{place.block} * task.index.lanes),
          nodes_(task.index.nodes_around(first_lane_)),
          word_(thread_ < task.index.lanes ? task.index.words[first_lane_ + thread_] : LaneWord{}),
          sums_(static_cast<Sum*>(place.shared)),
          slots_(reinterpret_cast<Slot*>(sums_ + threads)) {}

    KRYLITH_FUNCTION static void run(ThreadBlock<RowThread> block) {
        const RowTask<T, Pass>& task = block.threads->task_;
        block.step([](RowThread& own) { own.fill_slots(); });
        for (Index j = 0; j < task.pass.columns; ++j) {
            for (int r = 0; r < task.index.node_size && task.pass.wants(j); ++r) {
                block.step([&](RowThread& own) { own.sum_piece(r, j); });
                block.step([&](RowThread& own) { own.finish_row(r, j); });
            }
        }
    }

private:
    KRYLITH_FUNCTION Index entry(int lane, int step) const {
        return task_.index.first_entry(first_lane_ + lane) + Index{step} * warp_lanes;
    }
    KRYLITH_FUNCTION void fill_slots() const {
        for (int step = 0; step < word_.length_of_lane; ++step) {
            const int code = task_.index.codes[entry(thread_, step)].bits;
            if (TileCode::slot(code) == 0) continue;
            slots_[(TileCode::slot(code) - 1) * threads + TileCode::node(code)] = {
                static_cast<std::uint16_t>(thread_), static_cast<std::uint16_t>(step)};
        }
    }
    KRYLITH_FUNCTION void sum_piece(int r, Index j) const {
        if (thread_ >= task_.index.lanes) return;
        const int size = task_.index.node_size, piece = word_.piece_of_lane;
        Sum sum{};
        for (int step = 0; step < word_.length_of_lane; ++step) {
            const Index at = entry(thread_, step),
                        other = nodes_[TileCode::node(task_.index.codes[at].bits)];
            for (int c = 0; c < size; ++c)
                task_.pass.subtract(sum, task_.value(at, r, c), Index{nodes_[piece]} * size + r,
                                    other * size + c, j);
        }
        sums_[piece] = sum;
    }
    KRYLITH_FUNCTION void finish_row(int r, Index j) const {
        if (word_.pieces_of_row == 0) return;
        const int size = task_.index.node_size;
        const Index row = Index{nodes_[thread_]} * size + r;
        Sum sum = sums_[thread_];
        for (int piece = 1; piece < word_.pieces_of_row; ++piece) sum += sums_[thread_ + piece];
        for (int k = 0; k < word_.used_slots; ++k) {
            const Slot slot = slots_[k * threads + thread_];
            const Index other = nodes_[task_.index.words[first_lane_ + slot.lane].piece_of_lane];
            for (int c = 0; c < size; ++c)
                task_.pass.subtract(sum, task_.image(entry(slot.lane, slot.step), r, c), row,
                                    other * size + c, j);
        }
        task_.pass.finish(row, j, sum);
    }

    const RowTask<T, Pass>& task_;
    int thread_;
    Index first_lane_;
    const int* nodes_;
    LaneWord word_;
    Sum* sums_;
    Slot* slots_;
};

template <class Sum, class T, class Pass>
void over_tile_rows(const TileIndex& index, const TileEntries<T>& entries, const Pass& pass) {
    using Thread = RowThread<T, Pass, Sum>;
    for_each_block<Thread>(index.device(), index.tiles.size(), Thread::shared_bytes(index),
                           RowTask<T, Pass>{entries, pass});
}

/// A stored entry, with the nodes that it links.
struct LinkedEntry {
    Index at;
    int node, other;
    bool has_image;
    EntrySource source;
};

/// The base of a pass over the lanes.
template <class T>
struct LanePass : TileEntries<T> {
    IndexPointer offsets;

    template <class Visit>
    KRYLITH_FUNCTION void visit_lane(Index lane, Visit visit) const {
        const TileView& index = this->index;
        const LaneWord word = index.words[lane];
        const int* nodes = index.nodes_around(lane);
        const Index first = index.first_entry(lane);
        for (int step = 0; step < word.length_of_lane; ++step) {
            const Index at = first + Index{step} * warp_lanes;
            const int code = index.codes[at].bits;
            visit(LinkedEntry{at, nodes[word.piece_of_lane], nodes[TileCode::node(code)],
                              TileCode::slot(code) != 0, index.sources[at]});
        }
    }
    /// Among the matrix's entries, row by row.
    KRYLITH_FUNCTION Index position(int node, int place, int r, int c) const {
        const int size = this->index.node_size;
        return offsets[Index{node} * size + r] + Index{place} * size + c;
    }
};

template <class T>
struct DiagonalOfLane : LanePass<T> {
    Elements<T> diagonal;

    KRYLITH_FUNCTION void operator()(Index lane) const {
        const int size = this->index.node_size;
        this->visit_lane(lane, [&](const LinkedEntry& entry) {
            for (int r = 0; r < size && entry.node == entry.other; ++r)
                diagonal(Index{entry.node} * size + r) = this->value(entry.at, r, r);
        });
    }
};

template <class T>
struct DecodeLane : LanePass<T> {
    int* columns;
    Number<T>* decoded;

    KRYLITH_FUNCTION void operator()(Index lane) const {
        const int size = this->index.node_size;
        const auto write = [&](Index k, int column, Number<T> value) {
            if (columns != nullptr) columns[k] = column;
            if (decoded != nullptr) decoded[k] = value;
        };
        this->visit_lane(lane, [&](const LinkedEntry& entry) {
            for (int r = 0; r < size; ++r) {
                for (int c = 0; c < size; ++c) {
                    write(this->position(entry.node, entry.source.own, r, c),
                          entry.other * size + c, this->value(entry.at, r, c));
                    if (entry.has_image)
                        write(this->position(entry.other, entry.source.mirror, r, c),
                              entry.node * size + c, this->image(entry.at, r, c));
                }
            }
        });
    }
};

/// Counts the lanes in which a pair has come apart.
template <class T, int Size>
struct FillLane : LanePass<T> {
    const Number<T>* given;
    Number<T>* stored;
    bool checks_pairs;

    KRYLITH_FUNCTION Index operator()(Index lane) const {
        // Entries whose loads are under way together.
        constexpr int batch = Size == 1 ? 4 : 1, elements = Size * Size;
        const TileView& index = this->index;
        const LaneWord word = index.words[lane];
        const int* nodes = index.nodes_around(lane);
        const Index first = index.first_entry(lane),
                    steps = (index.first_entry(lane + warp_lanes) - first) / warp_lanes;
        bool is_whole = true;
        for (int step = 0; step < steps; step += batch) {
            Number<T> blocks[batch][elements];
            for (int b = 0; b < batch; ++b) {
                const Index at = first + Index{step + b} * warp_lanes;
                const bool exists = step + b < word.length_of_lane;
                const EntrySource source = exists ? index.sources[at] : EntrySource{};
                const int code = exists && checks_pairs ? index.codes[at].bits : 0;
                for (int e = 0; e < elements; ++e) {
                    const int r = e / Size, c = e % Size;
                    blocks[b][e] =
                        exists ? given[this->position(nodes[word.piece_of_lane], source.own, r, c)]
                               : Number<T>(0);
                    if (TileCode::slot(code) == 0) continue;
                    const Index image =
                        this->position(nodes[TileCode::node(code)], source.mirror, c, r);
                    is_whole &= identical(blocks[b][e], conj_if(index.conjugate, given[image]));
                }
            }
            for (int b = 0; b < batch && step + b < steps; ++b) {
                for (int e = 0; e < elements; ++e)
                    stored[index.value_at(first + Index{step + b} * warp_lanes, e)] = blocks[b][e];
            }
        }
        return Index{!is_whole};
    }
};

}  // namespace

template <Scalar T>
void TileRows<T>::accurate_residual(const Residual<T>& residual) const {
    over_tile_rows<RowSum<T>>(index_, entries_, residual);
}

template <Scalar T>
void TileRows<T>::run(const RowPass<T>& pass) const {
    std::visit(
        [&]<class Pass>(const Pass& own) {
            over_tile_rows<typename Pass::Sum>(index_, entries_, PassOverRows<Pass>{own});
        },
        pass);
}

template <Scalar T>
void TileRows<T>::copy_diagonal(const View<T>& diagonal) const {
    for_each(index_.device(), index_.words.size(),
             DiagonalOfLane<T>{{entries_, index_.offsets.pointer()}, diagonal});
}

template <Scalar T>
void TileRows<T>::decode(int* columns, Number<T>* values) const {
    for_each(index_.device(), index_.words.size(),
             DecodeLane<T>{{entries_, index_.offsets.pointer()}, columns, values});
}

template <Scalar T>
bool TileRows<T>::fill(const Number<T>* given, Number<T>* stored, bool checks_pairs) const {
    const auto parted = [&]<int Size>() {
        return total(
            index_.device(), index_.words.size(),
            FillLane<T, Size>{{entries_, index_.offsets.pointer()}, given, stored, checks_pairs});
    };
    return (index_.node_size == 1   ? parted.template operator()<1>()
            : index_.node_size == 2 ? parted.template operator()<2>()
                                    : parted.template operator()<3>()) == 0;
}

KRYLITH_INSTANTIATE_CLASS(TileRows);

}  // namespace krylith::detail
