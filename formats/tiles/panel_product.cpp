// With several columns, the slots could not hold the mirror images' terms. They hold the images
// themselves, and each row multiplies by those once all have been left there.

#include "formats/tiles/lane_reader.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// A few columns of one row: the most that one instruction moves. A panel has four.
template <class T>
struct alignas(16) Chunk {
    static constexpr int width = 16 / sizeof(T);
    Number<T> at[width];

    KRYLITH_FUNCTION void add(Number<T> factor, const Chunk& x) {
        for (int e = 0; e < width; ++e) at[e] += factor * x.at[e];
    }
};
constexpr int panel_chunks = 4;

/// Whether whole chunks can be read from it.
template <class Element>
bool has_chunks(const Elements<Element>& x, Index columns) {
    constexpr int width = Chunk<std::remove_const_t<Element>>::width;
    return x.col_stride == 1 && columns % width == 0 && x.row_stride % width == 0 &&
           reinterpret_cast<std::uintptr_t>(x.data) % 16 == 0;
}

/// A block's shared memory after the table: x, the slots' blocks, the pieces' words and nodes, and
/// the piece that filled each slot. Once the halo's x has served, the sums take its place.
struct PanelRoom {
    int chunks, slots, lanes, slot_bytes;

    /// A tile with more nodes than usual takes half a panel at a time.
    static PanelRoom of(const TileIndex& index, int value_bytes, int chunks_per_row) {
        const int size = index.node_size, least = 2 * index.lanes() + 2,
                  usual = std::min(index.most_nodes, index.mean_nodes() * 6 / 5);
        return {size * std::max(std::max(usual, least) * chunks_per_row, 2 * index.most_nodes),
                index.slots_per_node * index.lanes(), index.lanes(), size * size * value_bytes};
    }
    int bytes() const { return 16 * chunks + slots * (slot_bytes + 1) + 8 * lanes; }
};

template <class T>
struct PanelTask : TileProduct<T> {
    PanelRoom room;
    int panels;
    bool x_has_chunks, y_is_row_major;
};

/// Two threads share a lane, and each takes half of the chunks. A thread reads `Rows` rows of a
/// column-major x at once.
template <class T, class Stored, int Size, int Batch, int Rows, int Blocks>
class PanelThread {
    using N = Number<T>;
    using Reader = LaneReader<T, Stored, Size, Batch>;
    static constexpr int lanes = tile_lanes(Size), width = Chunk<T>::width;
    /// Two spare chunks put the planes of the sums into different banks.
    static constexpr int plane = lanes * Size + 2;

public:
    static constexpr int threads = 2 * lanes, blocks_at_once = Blocks;

    KRYLITH_FUNCTION PanelThread(const PanelTask<T>& task, ThreadPlace place)
        : task_(task),
          thread_(place.thread),
          number_(task.panels == 1 ? place.block : place.block / task.panels),
          first_((place.block - number_ * task.panels) * panel_chunks * width),
          table_(static_cast<N*>(place.shared)),
          x_(reinterpret_cast<Chunk<T>*>(table_ + Reader::table_room)),
          tile_(task.index.tiles[number_]) {
        const int needed = larger(2 * lanes + 2, tile_.nodes) * Size * panel_chunks;
        shift_ = needed <= task.room.chunks && columns_left() > 2 * width ? 2 : 1;
    }

    KRYLITH_FUNCTION static void run(ThreadBlock<PanelThread> block) {
        KRYLITH_KEEP_LOOP
        while (true) {
            block.step([](PanelThread& own) { own.gather(); });
            block.step([](PanelThread& own) { own.multiply(); });
            block.step([](PanelThread& own) { own.add_images(); });
            block.each([](PanelThread& own) { own.finish(); });
            if (!block.threads->has_second_half()) return;
            block.step([](PanelThread& own) { own.first_ += 2 * width; });
        }
    }

private:
    KRYLITH_FUNCTION int columns_left() const { return static_cast<int>(task_.columns) - first_; }
    KRYLITH_FUNCTION bool has_second_half() const {
        return shift_ == 1 && first_ % (panel_chunks * width) == 0 && columns_left() > 2 * width;
    }
    KRYLITH_FUNCTION int last_chunk() const { return (1 << shift_) - 1; }
    /// Neighbouring lanes begin with different chunks, and so meet in fewer banks.
    KRYLITH_FUNCTION int chunk(int turn) const { return (2 * turn ^ thread_) & last_chunk(); }
    KRYLITH_FUNCTION const int* nodes() const { return task_.index.nodes + tile_.first_node; }
    KRYLITH_FUNCTION Chunk<T>* sums() const { return x_ + (lanes * Size << shift_); }
    KRYLITH_FUNCTION N* images() const { return reinterpret_cast<N*>(x_ + task_.room.chunks); }
    KRYLITH_FUNCTION LaneWord* words() const {
        return reinterpret_cast<LaneWord*>(images() + task_.room.slots * Size * Size);
    }
    KRYLITH_FUNCTION int* own_nodes() const { return reinterpret_cast<int*>(words() + lanes); }
    KRYLITH_FUNCTION std::uint8_t* fillers() const {
        return reinterpret_cast<std::uint8_t*>(own_nodes() + lanes);
    }

    KRYLITH_FUNCTION void gather() {
        const LaneWord* all = task_.index.words + Index{number_} * lanes;
        const LaneWord word = all[thread_ / 2];
        piece_ = word.piece_of_lane;
        reader_.open(task_, Index{number_} * lanes + thread_ / 2, word.length_of_lane);
        if (thread_ < lanes) start_copy(words() + thread_, all + thread_);
        if (thread_ < tile_.pieces) start_copy(own_nodes() + thread_, nodes() + thread_);
        Reader::fetch_table(task_, thread_, table_);
        task_.x_has_chunks ? copy_chunks() : gather_elements();
        reader_.load_first();
        reader_.load_second();
        await_copies();
    }
    KRYLITH_FUNCTION void copy_chunks() const {
        constexpr int at_once = 7;
        const int count = tile_.nodes * Size << shift_, column = (thread_ & last_chunk()) * width;
        const auto stride = static_cast<int>(task_.x.row_stride * sizeof(N));
        // A chunk past the last column repeats the first, and its sums are dropped.
        const auto* x = reinterpret_cast<const Chunk<T>*>(
            &task_.x(0, first_ + (column < columns_left() ? column : 0)));
        KRYLITH_KEEP_LOOP
        for (int first = thread_; first < count; first += at_once * threads) {
            int rows[at_once];
            for (int b = 0; b < at_once; ++b) {
                const int k = first + b * threads;
                rows[b] = k < count ? row_among<Size>(nodes(), k >> shift_) : -1;
            }
            for (int b = 0; b < at_once; ++b) {
                if (rows[b] >= 0) start_copy(x_ + first + b * threads, advanced(x, rows[b], stride));
            }
        }
    }
    KRYLITH_FUNCTION void gather_elements() const {
        const int count = tile_.nodes * Size,
                  columns = columns_left() < width << shift_ ? columns_left() : width << shift_;
        const auto stride = static_cast<int>(task_.x.row_stride * sizeof(N));
        KRYLITH_KEEP_LOOP
        for (int first = thread_; first < count; first += Rows * threads) {
            int rows[Rows];
            Chunk<T> found[Rows][panel_chunks];
            for (int b = 0; b < Rows; ++b)
                rows[b] = first + b * threads < count ? row_among<Size>(nodes(), first + b * threads)
                                                      : -1;
            for (int b = 0; b < Rows; ++b) {
                const N* x = advanced(&task_.x(0, first_), rows[b], stride);
                KRYLITH_UNROLL
                for (int j = 0; j < panel_chunks * width; ++j)
                    found[b][j / width].at[j % width] =
                        rows[b] >= 0 && j < columns ? x[j * task_.x.col_stride] : N(0);
            }
            for (int b = 0; b < Rows; ++b) {
                if (rows[b] >= 0) place_row(first + b * threads, found[b]);
                if (first + b * threads < tile_.pieces * Size) prefetch_ending(rows[b], columns);
            }
        }
    }
    /// Each lane writes its chunks in another order, which spreads them over the banks.
    KRYLITH_FUNCTION void place_row(int k, Chunk<T> (&row)[panel_chunks]) const {
        const int order = thread_ & last_chunk();
        const auto swap_if = [&](bool swaps, int a, int b) {
            for (int e = 0; e < width; ++e) {
                const N first = row[a].at[e], second = row[b].at[e];
                row[a].at[e] = swaps ? second : first;
                row[b].at[e] = swaps ? first : second;
            }
        };
        swap_if((order & 1) != 0, 0, 1);
        swap_if((order & 1) != 0, 2, 3);
        swap_if((order & 2) != 0, 0, 2);
        swap_if((order & 2) != 0, 1, 3);
        KRYLITH_UNROLL
        for (int c = 0; c < panel_chunks; ++c) {
            if (c <= last_chunk()) x_[(k << shift_) + (c ^ order)] = row[c];
        }
    }
    /// Tiles share sectors of y, and writing part of one that is not in the cache is slow.
    KRYLITH_FUNCTION void prefetch_ending(int row, int columns) const {
        KRYLITH_KEEP_LOOP
        for (int j = first_; j < first_ + columns && !task_.y_is_row_major; ++j) {
            prefetch(&task_.y(row, j));
            if (task_.relaxation.wanted()) prefetch(&task_.relaxation.b(row, j));
        }
    }

    KRYLITH_FUNCTION void add_block(const N* block, int node, bool conjugate) {
        KRYLITH_UNROLL
        for (int turn = 0; turn < 2; ++turn) {
            if (turn == 1 && shift_ == 1) continue;
            for (int c = 0; c < Size; ++c) {
                const Chunk<T> x = x_[((node * Size + c) << shift_) + chunk(turn)];
                for (int r = 0; r < Size; ++r)
                    sums_[r][turn].add(conj_if(conjugate, block[r * Size + c]), x);
            }
        }
    }
    KRYLITH_FUNCTION void multiply() {
        for (auto& row : sums_) row[0] = row[1] = {};
        reader_.read(table_, [&](const typename Reader::Entries& entries, int left) {
            KRYLITH_UNROLL
            for (int b = 0; b < Batch; ++b) {
                if (b < left)
                    add_block(entries.blocks[b], TileCode::node(entries.codes[b]), task_.conjugate);
            }
            KRYLITH_UNROLL
            for (int b = 0; b < Batch; ++b) leave_image(entries.codes[b], entries.blocks[b]);
        });
    }
    KRYLITH_FUNCTION void leave_image(int code, const N* block) const {
        if (TileCode::slot(code) == 0 || thread_ % 2 != 0) return;
        const int slot = TileCode::slot(code) - 1, piece = TileCode::node(code);
        for (int e = 0; e < Size * Size; ++e)
            images()[(slot * Size * Size + e) * lanes + piece] = block[e % Size * Size + e / Size];
        fillers()[slot * lanes + piece] = static_cast<std::uint8_t>(piece_);
    }
    KRYLITH_FUNCTION void add_images() {
        const int used = words()[piece_].used_slots;
        for (int slot = 0; slot < used; ++slot) {
            N block[Size * Size];
            for (int e = 0; e < Size * Size; ++e)
                block[e] = images()[(slot * Size * Size + e) * lanes + piece_];
            add_block(block, fillers()[slot * lanes + piece_], task_.conjugates_mirror());
        }
        for (int r = 0; r < Size; ++r) {
            sums()[chunk(0) * plane + piece_ * Size + r] = sums_[r][0];
            if (shift_ == 2) sums()[chunk(1) * plane + piece_ * Size + r] = sums_[r][1];
        }
    }

    /// Neighbouring threads write neighbouring elements of y.
    KRYLITH_FUNCTION void finish() const {
        constexpr int at_once = width == 1 ? 2 : 4;
        const int columns = width << shift_, count = lanes * Size * columns;
        const Blend<T> blend = task_.loaded_blend();
        KRYLITH_KEEP_LOOP
        for (int first = thread_; first < count; first += at_once * threads) {
            N results[at_once], *targets[at_once];
            KRYLITH_UNROLL
            for (int b = 0; b < at_once; ++b) {
                const auto at = static_cast<unsigned>(first + b * threads);
                const int k = task_.y_is_row_major ? at / width >> shift_ : at % (lanes * Size),
                          j = task_.y_is_row_major ? at & (columns - 1) : at / (lanes * Size);
                const int pieces = static_cast<int>(at) < count && j < columns_left()
                                       ? words()[k / Size].pieces_of_row
                                       : 0;
                targets[b] = nullptr;
                results[b] = 0;
                if (pieces == 0) continue;
                const Chunk<T>* own = sums() + j / width * plane + k;
                N sum = own->at[j % width];
                KRYLITH_KEEP_LOOP
                for (int piece = 1; piece < pieces; ++piece) sum += own[piece * Size].at[j % width];
                const int row = own_nodes()[k / Size] * Size + k % Size;
                targets[b] = &task_.y(row, first_ + j);
                results[b] = task_.result(blend, row, first_ + j, sum,
                                          x_[(k << shift_) + j / width].at + j % width);
            }
            for (int b = 0; b < at_once; ++b) {
                if (targets[b] != nullptr) *targets[b] = results[b];
            }
        }
    }

    const PanelTask<T>& task_;
    int thread_, number_;
    /// The first column, and the bits that count a row's chunks.
    int first_, shift_ = 0;
    N* table_;
    Chunk<T>* x_;
    Tile tile_;
    int piece_ = 0;
    Reader reader_;
    Chunk<T> sums_[Size][2]{};
};

template <class T>
struct PackPanel {
    Elements<const T> x;
    Index columns;
    int shift;
    Chunk<T>* packed;

    KRYLITH_FUNCTION void operator()(Index k) const {
        const Index row = k >> shift, first = (k - (row << shift)) * Chunk<T>::width;
        Chunk<T> chunk;
        for (int e = 0; e < Chunk<T>::width; ++e)
            chunk.at[e] = first + e < columns ? x(row, first + e) : Number<T>(0);
        packed[k] = chunk;
    }
};

template <class T>
struct UnpackPanel {
    Operands<T> operands;
    int shift;
    const Chunk<T>* packed;

    KRYLITH_FUNCTION void operator()(Index row) const {
        constexpr int width = Chunk<T>::width;
        const Blend<T> blend = operands.loaded_blend();
        Chunk<T> sums[panel_chunks];
        KRYLITH_UNROLL
        for (int c = 0; c < panel_chunks; ++c)
            sums[c] = c >> shift == 0 ? packed[(row << shift) + c] : Chunk<T>{};
        KRYLITH_UNROLL
        for (int j = 0; j < panel_chunks * width; ++j) {
            Number<T>& own = sums[j / width].at[j % width];
            if (j < operands.columns) own = operands.result(blend, row, j, own, &operands.x(row, j));
        }
        KRYLITH_UNROLL
        for (int j = 0; j < panel_chunks * width; ++j) {
            if (j < operands.columns) operands.y(row, j) = sums[j / width].at[j % width];
        }
    }
};

template <class T, class Stored, int Size, int Batch, int Rows, int Blocks>
void run_panels(const TileIndex& index, const PanelTask<T>& task) {
    const int table_bytes = LaneReader<T, Stored, Size, Batch>::table_room * sizeof(T);
    for_each_block<PanelThread<T, Stored, Size, Batch, Rows, Blocks>>(
        index.device(), index.tiles.size() * task.panels, task.room.bytes() + table_bytes, task);
}

template <class T>
bool fits(const TileIndex& index, const PanelRoom& room) {
    return room.bytes() + ValueTable<T>::room * int{sizeof(T)} <= most_shared_bytes(index.device());
}

template <class T>
void run_in_place(const TileIndex& index, const TileProduct<T>& product) {
    using N = Number<T>;
    constexpr int shrink = sizeof(T) == 16 ? 2 : 1;
    const PanelRoom whole = PanelRoom::of(index, sizeof(T), panel_chunks);
    const bool is_wide = product.columns > 2 * Chunk<T>::width && fits<T>(index, whole);
    const PanelTask<T> task{
        product, is_wide ? whole : PanelRoom::of(index, sizeof(T), panel_chunks / 2),
        static_cast<int>(ceil_div(product.columns, PanelProduct<T>::panel_columns)),
        has_chunks(product.x, product.columns), product.y.col_stride == 1};
    if (product.value_numbers != nullptr) {
        run_panels<T, std::uint8_t, 1, 4 / shrink, 2, 2>(index, task);
    } else if (index.node_size == 3) {
        run_panels<T, N, 3, 2 / shrink, 3, 1>(index, task);
    } else if (index.node_size == 2) {
        run_panels<T, N, 2, 2 / shrink, 3, 1>(index, task);
    } else if (!is_complex<T> && (task.x_has_chunks || index.mean_nodes() < 2 * index.lanes())) {
        if constexpr (!is_complex<T>) run_panels<T, N, 1, 2, 1, 3>(index, task);
    } else {
        // Gathering a large halo takes many registers, and room in the cache.
        run_panels<T, N, 1, 4 / shrink, 2, 2>(index, task);
    }
}

}  // namespace

template <Scalar T>
bool PanelProduct<T>::suits(const TileIndex& index, Index columns) {
    return columns > 2 && columns * index.tiles.size() < INT32_MAX &&
           fits<T>(index, PanelRoom::of(index, sizeof(T), panel_chunks / 2));
}

/// Row-major copies cost as much as gathering from about this many lines for each row.
template <Scalar T>
Index PanelProduct<T>::scratch_size(const TileIndex& index) {
    return 100 * index.lines > 85 * index.rows() ? 2 * index.rows() * panel_columns : 0;
}

template <Scalar T>
void PanelProduct<T>::run(const TileIndex& index, TileProduct<T> product, Number<T>* scratch) {
    if (scratch == nullptr || (product.x.col_stride == 1 && product.y.col_stride == 1))
        return run_in_place(index, product);
    const Device& device = index.device();
    const Index rows = index.rows();
    for (Index left = product.columns; left > 0; left -= panel_columns) {
        product.columns = std::min<Index>(left, panel_columns);
        const int shift = 2 * product.columns > panel_columns ? 2 : 1;
        const Index width = Chunk<T>::width << shift;
        const View<T> both(Unchecked{}, device, reinterpret_cast<T*>(scratch), 2 * rows, width,
                           width, 1);
        auto* chunks = reinterpret_cast<Chunk<T>*>(scratch);
        for_each(device, rows << shift, PackPanel<T>{product.x, product.columns, shift, chunks});
        TileProduct<T> packed{Operands<T>::of({Op::none, 1, both.block(0, 0, rows, width), 0,
                                               both.block(rows, 0, rows, width)}),
                              product};
        packed.conjugate = product.conjugate;
        run_in_place(index, packed);
        for_each(device, rows, UnpackPanel<T>{product, shift, chunks + (rows << shift)});
        if (left > panel_columns) product.skip_columns(panel_columns);
    }
}

KRYLITH_INSTANTIATE_CLASS(PanelProduct);

}  // namespace krylith::detail
