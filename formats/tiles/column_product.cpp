#include "formats/tiles/lane_reader.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

template <class T>
struct ColumnTask : TileProduct<T> {
    Wide<T>* slice_dots;
    /// It is y = alpha A x for a plain column, whose ending takes a fraction of the instructions.
    bool only_scales;
};

/// One lane's part of a tile, for one column. A node has `Size` rows. Shared memory holds the
/// pieces' sums, the slots, and x.
template <class T, class Stored, int Size, int Batch, int Blocks>
class ColumnThread {
    using N = Number<T>;
    using Reader = LaneReader<T, Stored, Size, Batch>;

public:
    static constexpr int threads = tile_lanes(Size), blocks_at_once = Blocks;

    KRYLITH_FUNCTION ColumnThread(const ColumnTask<T>& task, ThreadPlace place)
        : task_(task),
          thread_(place.thread),
          number_(task.columns == 1 ? place.block : place.block / static_cast<int>(task.columns)),
          column_(place.block - number_ * static_cast<int>(task.columns)),
          table_(static_cast<N*>(place.shared)),
          sums_(table_ + Reader::table_room),
          x_(sums_ + (task.index.slots_per_node + 1) * plane),
          tile_(task.index.tiles[number_]),
          word_(task.index.words[lane()]) {}

    KRYLITH_FUNCTION static void run(ThreadBlock<ColumnThread> block) {
        block.step([](ColumnThread& own) { own.gather(); });
        block.step([](ColumnThread& own) { own.multiply(); });
        block.each([](ColumnThread& own) { own.finish(); });
    }

private:
    static constexpr int plane = threads * Size;

    KRYLITH_FUNCTION Index lane() const { return Index{number_} * threads + thread_; }

    KRYLITH_FUNCTION void gather() {
        constexpr int at_once = Size > 1 ? 9 : Blocks < 8 ? 4 : 2;
        const int count = tile_.nodes * Size;
        const int* nodes = task_.index.nodes + tile_.first_node;
        const N* x = &task_.x(0, column_);
        const auto stride = static_cast<int>(task_.x.row_stride * sizeof(N));
        reader_.open(task_, Reader::first_step(task_, number_, thread_), thread_,
                     word_.length_of_lane);
        int rows[at_once];
        for (int b = 0; b < at_once; ++b) {
            const int k = thread_ + b * threads;
            rows[b] = k < count ? row_among<Size>(nodes, k) : -1;
        }
        reader_.load_first();
        for (int b = 0; b < at_once; ++b) {
            if (rows[b] >= 0) start_copy(x_ + thread_ + b * threads, advanced(x, rows[b], stride));
        }
        KRYLITH_KEEP_LOOP
        for (int k = thread_ + at_once * threads; k < count; k += threads)
            start_copy(x_ + k, advanced(x, row_among<Size>(nodes, k), stride));
        Reader::fetch_table(task_, thread_, table_);
        reader_.load_second();
        for (int b = 0; b < Size; ++b) rows_[b] = rows[b];
        if (task_.relaxation.wanted()) prefetch_relaxation();
        await_copies();
    }
    /// The meeting keeps this a branch, which a plain product skips at no cost.
    KRYLITH_FUNCTION void prefetch_relaxation() const {
        meet_lanes();
        for (int b = 0; b < Size; ++b) {
            if (thread_ + b * threads < tile_.pieces * Size)
                task_.prefetch_relaxation(rows_[b], column_);
        }
    }

    KRYLITH_FUNCTION void multiply() {
        if (word_.piece_of_lane >= tile_.pieces) return;
        const int first = word_.piece_of_lane * Size;
        N own_x[Size], sums[Size];
        for (int r = 0; r < Size; ++r) {
            own_x[r] = x_[first + r];
            sums[r] = 0;
        }
        reader_.read(table_, [&](const typename Reader::Entries& entries, int left) {
            for (int b = 0; b < Batch; ++b) {
                for (int c = 0; c < Size; ++c) {
                    const N other =
                        b < left ? x_[TileCode::node(entries.codes[b]) * Size + c] : N(0);
                    for (int r = 0; r < Size; ++r)
                        sums[r] +=
                            conj_if(task_.conjugate, entries.blocks[b][r * Size + c]) * other;
                }
            }
            for (int b = 0; b < Batch; ++b) leave_image(entries.codes[b], entries.blocks[b], own_x);
        });
        for (int r = 0; r < Size; ++r) sums_[first + r] = sums[r];
    }
    KRYLITH_FUNCTION void leave_image(int code, const N* block, const N* own_x) const {
        for (int c = 0; c < Size; ++c) {
            N term = conj_if(task_.conjugates_mirror(), block[c]) * own_x[0];
            for (int r = 1; r < Size; ++r)
                term += conj_if(task_.conjugates_mirror(), block[r * Size + c]) * own_x[r];
            if (TileCode::slot(code) != 0)
                sums_[TileCode::slot(code) * plane + TileCode::node(code) * Size + c] = term;
        }
    }

    KRYLITH_FUNCTION N sum_of(int k, LaneWord word) const {
        const int pieces = word.pieces_of_row, used = word.used_slots;
        N sum = sums_[k];
        KRYLITH_KEEP_LOOP
        for (int piece = 1; piece < pieces; ++piece) sum += sums_[k + piece * Size];
        for (int slot = 1; slot <= most_slots; ++slot) {
            if (slot <= used) sum += sums_[slot * plane + k];
        }
        return sum;
    }
    KRYLITH_FUNCTION void finish() const {
        const Blend<T> blend = task_.loaded_blend();
        if (Size == 1 && task_.only_scales) {
            if (word_.pieces_of_row != 0)
                task_.y.data[rows_[0]] = blend.scaled(sum_of(thread_, word_));
            return;
        }
        Wide<T> dot = 0;
        N results[Size];
        bool writes[Size];
        // All loads come before the first store, which might else have changed them.
        for (int b = 0; b < Size; ++b) {
            const int k = thread_ + b * threads;
            const LaneWord word =
                Size == 1 ? word_ : task_.index.words[lane() - thread_ + k / Size];
            writes[b] = word.pieces_of_row != 0;
            results[b] =
                writes[b] ? task_.result(blend, rows_[b], column_, sum_of(k, word), x_ + k) : N(0);
            if (writes[b] && task_.dot != nullptr)
                dot += inner(task_.w.data == task_.x.data ? x_[k] : task_.w(rows_[b]), results[b]);
        }
        for (int b = 0; b < Size; ++b) {
            if (writes[b]) task_.y(rows_[b], column_) = results[b];
        }
        if (task_.dot == nullptr) return;
        Wide<T>& of_slice = task_.slice_dots[lane() / warp_lanes];
#ifdef __CUDA_ARCH__
        dot = warp_sum(dot);
        if (is_leader()) of_slice = dot;
#else
        of_slice = thread_ % warp_lanes == 0 ? dot : of_slice + dot;
#endif
    }

    const ColumnTask<T>& task_;
    int thread_, number_, column_;
    N *table_, *sums_, *x_;
    Tile tile_;
    LaneWord word_;
    Reader reader_;
    /// Those that this thread may have to write.
    int rows_[Size]{};
};

template <class T>
struct AddSliceDots : ProductPass<T> {
    const Wide<T>* slice_dots;
    KRYLITH_FUNCTION Wide<T> operator()(Index slice, Index /*column*/) const {
        return slice_dots[slice];
    }
};

template <class T, class Stored, int Size, int Batch, int Blocks>
void run_columns(const TileIndex& index, const ColumnTask<T>& task) {
    const int table_bytes = LaneReader<T, Stored, Size, Batch>::table_room * sizeof(T);
    for_each_block<ColumnThread<T, Stored, Size, Batch, Blocks>>(
        index.device(), index.tiles.size() * task.columns,
        ColumnProduct<T>::shared_bytes(index) + table_bytes, task);
}

}  // namespace

template <Scalar T>
int ColumnProduct<T>::shared_bytes(const TileIndex& index) {
    return ((index.slots_per_node + 1) * index.lanes() + index.most_nodes) * index.node_size *
           int{sizeof(T)};
}

template <Scalar T>
void ColumnProduct<T>::run(const TileIndex& index, const TileProduct<T>& product, Wide<T>* dots) {
    using N = Number<T>;
    constexpr int shrink = sizeof(T) == 16 ? 2 : 1;
    const Index at_once = INT32_MAX / index.tiles.size();
    ColumnTask<T> task{product, dots,
                       product.is_plain_column() && product.ending() == Ending::blend &&
                           product.blend.ignores_y()};
    for (Index left = product.columns; left > 0; left -= at_once, task.skip_columns(at_once)) {
        task.columns = std::min(left, at_once);
        if (product.value_numbers != nullptr) {
            run_columns<T, std::uint8_t, 1, 4 / shrink, 6 - shrink>(index, task);
        } else if (index.node_size == 3) {
            run_columns<T, N, 3, 2 / shrink, 4>(index, task);
        } else if (index.node_size == 2) {
            run_columns<T, N, 2, 2 / shrink, 3>(index, task);
        } else if (!is_complex<T> && index.stored < 6 * index.rows()) {  // NOLINT(*-branch-clone)
            // Short rows leave few loads to each thread, so more threads run at once.
            if constexpr (!is_complex<T>) run_columns<T, N, 1, 2, 8>(index, task);
        } else if (!is_complex<T> && 7 * shared_bytes(index) < most_shared_bytes(index.device())) {
            // Six blocks still leave the cache room for the loads that are under way.
            if constexpr (!is_complex<T>) run_columns<T, N, 1, 3, 6>(index, task);
        } else {
            run_columns<T, N, 1, 4 / shrink, 6 - shrink>(index, task);
        }
        if (left <= at_once) break;
    }
    if (product.dot != nullptr)
        reduce(Space(index.device(), index.words.size() / warp_lanes), 1,
               AddSliceDots<T>{{product}, dots});
}

KRYLITH_INSTANTIATE_CLASS(ColumnProduct);

}  // namespace krylith::detail
