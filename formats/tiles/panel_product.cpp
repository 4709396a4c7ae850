// With several columns, the slots could not hold the mirror images' terms. They hold the images
// themselves, and each row multiplies by those once all have been left there.

#include "formats/chunk.hpp"
#include "formats/tiles/lane_reader.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

constexpr int panel_chunks = 4;
template <int Shift>
constexpr int last_chunk = (1 << Shift) - 1;

/// A block's shared memory after the table: x, the slots' blocks, the pieces' words and nodes, and
/// the piece that filled each slot. Once the halo's x has served, the sums take its place.
struct PanelRoom {
    int chunks, slots, lanes, slot_bytes;

    /// A tile with more nodes than fit takes half a panel at a time. Room for more of them is not
    /// worth one block less on a multiprocessor.
    static PanelRoom of(const TileIndex& index, int value_bytes, int chunks_per_row) {
        const int size = index.node_size;
        const auto with_room_for = [&](int percent) -> PanelRoom {
            const int nodes =
                std::max(std::min(index.most_nodes, index.mean_nodes() * percent / 100),
                         2 * index.lanes() + 2);
            return {size * std::max(nodes * chunks_per_row, 2 * index.most_nodes),
                    index.slots_per_node * index.lanes(), index.lanes(), size * size * value_bytes};
        };
        const int blocks = with_room_for(115).blocks_in(index.device());
        int percent = 135;
        while (with_room_for(percent).blocks_in(index.device()) < blocks) percent -= 5;
        return with_room_for(percent);
    }
    /// The driver takes a kibibyte for each.
    int blocks_in(const Device& device) const {
        return (most_shared_bytes(device) + 1024) / (bytes() + 1024);
    }
    int bytes() const { return 16 * chunks + slots * (slot_bytes + 1) + 8 * lanes; }
};

template <class T>
struct PanelTask : TileProduct<T> {
    PanelRoom room;
    int panels;
    bool x_has_chunks, y_is_row_major;
    ChunkWriter<T> writer;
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
          tile_(task.index.tiles[number_]) {}

    KRYLITH_FUNCTION static void run(ThreadBlock<PanelThread> block) {
        if (block.threads->takes_whole_panel()) return take_chunks<2>(block);
        KRYLITH_KEEP_LOOP
        while (true) {
            take_chunks<1>(block);
            if (!block.threads->has_second_half()) return;
            block.step([](PanelThread& own) { own.first_ += 2 * width; });
        }
    }

private:
    /// Takes `1 << Shift` chunks of each row.
    template <int Shift>
    KRYLITH_FUNCTION static void take_chunks(ThreadBlock<PanelThread> block) {
        block.step([](PanelThread& own) { own.template gather<Shift>(); });
        block.step([](PanelThread& own) { own.template multiply<Shift>(); });
        block.step([](PanelThread& own) { own.template add_images<Shift>(); });
        block.each([](PanelThread& own) { own.template finish<Shift>(); });
    }
    KRYLITH_FUNCTION int columns_left() const { return static_cast<int>(task_.columns) - first_; }
    KRYLITH_FUNCTION bool takes_whole_panel() const {
        return larger(2 * lanes + 2, tile_.nodes) * Size * panel_chunks <= task_.room.chunks &&
               columns_left() > 2 * width;
    }
    KRYLITH_FUNCTION bool has_second_half() const {
        return first_ % (panel_chunks * width) == 0 && columns_left() > 2 * width;
    }
    /// Neighbouring lanes begin with different chunks, and so meet in fewer banks.
    template <int Shift>
    KRYLITH_FUNCTION int chunk(int turn) const {
        return (2 * turn ^ thread_) & last_chunk<Shift>;
    }
    KRYLITH_FUNCTION const int* nodes() const { return task_.index.nodes + tile_.first_node; }
    template <int Shift>
    KRYLITH_FUNCTION Chunk<T>* sums() const {
        return x_ + (lanes * Size << Shift);
    }
    KRYLITH_FUNCTION N* images() const { return reinterpret_cast<N*>(x_ + task_.room.chunks); }
    KRYLITH_FUNCTION LaneWord* words() const {
        return reinterpret_cast<LaneWord*>(images() + task_.room.slots * Size * Size);
    }
    KRYLITH_FUNCTION int* own_nodes() const { return reinterpret_cast<int*>(words() + lanes); }
    KRYLITH_FUNCTION std::uint8_t* fillers() const {
        return reinterpret_cast<std::uint8_t*>(own_nodes() + lanes);
    }

    template <int Shift>
    KRYLITH_FUNCTION void gather() {
        const LaneWord* all = task_.index.words + Index{number_} * lanes;
        const unsigned lane = static_cast<unsigned>(thread_) / 2;
        const LaneWord word = all[lane];
        const int step = Reader::first_step(task_, number_, lane);
        if (thread_ < lanes) start_copy(words() + thread_, all + thread_);
        if (thread_ < tile_.pieces) start_copy(own_nodes() + thread_, nodes() + thread_);
        Reader::fetch_table(task_, thread_, table_);
        task_.x_has_chunks ? copy_chunks<Shift>() : gather_elements<Shift>();
        piece_ = word.piece_of_lane;
        reader_.open(task_, step, lane, word.length_of_lane);
        reader_.load_first();
        reader_.load_second();
        await_copies();
    }
    template <int Shift>
    KRYLITH_FUNCTION void copy_chunks() const {
        constexpr int at_once = 7;
        const int count = tile_.nodes * Size << Shift, column = (thread_ & last_chunk<Shift>)*width;
        const auto stride = static_cast<int>(task_.x.row_stride * sizeof(N));
        // A chunk past the last column repeats the first, and its sums are dropped.
        const auto* x = reinterpret_cast<const Chunk<T>*>(
            &task_.x(0, first_ + (column < columns_left() ? column : 0)));
        KRYLITH_KEEP_LOOP
        for (int first = thread_; first < count; first += at_once * threads) {
            int rows[at_once];
            for (int b = 0; b < at_once; ++b) {
                const int k = first + b * threads;
                rows[b] = k < count ? row_among<Size>(nodes(), k >> Shift) : -1;
            }
            for (int b = 0; b < at_once; ++b) {
                if (rows[b] >= 0)
                    start_copy(x_ + first + b * threads, advanced(x, rows[b], stride));
            }
            for (int b = 0; b < 2 * Size && task_.relaxation.wanted(); ++b) {
                if (first + b * threads < tile_.pieces * Size << Shift && column < columns_left())
                    task_.prefetch_relaxation(rows[b], first_ + column);
            }
        }
    }
    template <int Shift>
    KRYLITH_FUNCTION void gather_elements() const {
        const int count = tile_.nodes * Size,
                  columns = columns_left() < width << Shift ? columns_left() : width << Shift;
        const auto stride = static_cast<int>(task_.x.row_stride * sizeof(N));
        KRYLITH_KEEP_LOOP
        for (int first = thread_; first < count; first += Rows * threads) {
            int rows[Rows];
            Chunk<T> found[Rows][panel_chunks];
            for (int b = 0; b < Rows; ++b)
                rows[b] = first + b * threads < count
                              ? row_among<Size>(nodes(), first + b * threads)
                              : -1;
            for (int b = 0; b < Rows; ++b) {
                const N* x = advanced(&task_.x(0, first_), rows[b], stride);
                KRYLITH_UNROLL
                for (int j = 0; j < panel_chunks * width; ++j)
                    found[b][j / width].at[j % width] =
                        rows[b] >= 0 && j < columns ? x[j * task_.x.col_stride] : N(0);
            }
            for (int b = 0; b < Rows; ++b) {
                if (rows[b] >= 0) place_row<Shift>(first + b * threads, found[b]);
                if (first + b * threads < tile_.pieces * Size) prefetch_ending(rows[b], columns);
            }
        }
    }
    /// Each lane writes its chunks in another order, which spreads them over the banks.
    template <int Shift>
    KRYLITH_FUNCTION void place_row(int k, Chunk<T> (&row)[panel_chunks]) const {
        const int order = thread_ & last_chunk<Shift>;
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
            if (c <= last_chunk<Shift>) x_[(k << Shift) + (c ^ order)] = row[c];
        }
    }
    /// Tiles share sectors of y, and writing part of one that is not in the cache is slow.
    KRYLITH_FUNCTION void prefetch_ending(int row, int columns) const {
        if (task_.y_is_row_major) return;
        const N* y = &task_.y(row, first_);
        KRYLITH_UNROLL
        for (int j = 0; j < panel_chunks * width; ++j, y += task_.y.col_stride) {
            if (j < columns) prefetch(y);
        }
        KRYLITH_KEEP_LOOP
        for (int j = 0; j < columns && task_.relaxation.wanted(); ++j)
            prefetch(&task_.relaxation.b(row, first_ + j));
    }

    template <int Shift>
    KRYLITH_FUNCTION void add_block(const N* block, int node, bool conjugate) {
        KRYLITH_UNROLL
        for (int turn = 0; turn < 2; ++turn) {
            if (turn == 1 && Shift == 1) continue;
            for (int c = 0; c < Size; ++c) {
                const Chunk<T> x = x_[((node * Size + c) << Shift) + chunk<Shift>(turn)];
                for (int r = 0; r < Size; ++r)
                    sums_[r][turn].add(conj_if(conjugate, block[r * Size + c]), x);
            }
        }
    }
    template <int Shift>
    KRYLITH_FUNCTION void multiply() {
        for (auto& row : sums_) row[0] = row[1] = {};
        reader_.read(table_, [&](const typename Reader::Entries& entries, int left) {
            KRYLITH_UNROLL
            for (int b = 0; b < Batch; ++b) {
                if (b < left)
                    add_block<Shift>(entries.blocks[b], TileCode::node(entries.codes[b]),
                                     task_.conjugate);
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
    template <int Shift>
    KRYLITH_FUNCTION void add_images() {
        const int used = words()[piece_].used_slots;
        KRYLITH_KEEP_LOOP
        for (int slot = 0; slot < used; ++slot) {
            N block[Size * Size];
            for (int e = 0; e < Size * Size; ++e)
                block[e] = images()[(slot * Size * Size + e) * lanes + piece_];
            add_block<Shift>(block, fillers()[slot * lanes + piece_], task_.conjugates_mirror());
        }
        for (int r = 0; r < Size; ++r) {
            sums<Shift>()[chunk<Shift>(0) * plane + piece_ * Size + r] = sums_[r][0];
            if (Shift == 2)
                sums<Shift>()[chunk<Shift>(1) * plane + piece_ * Size + r] = sums_[r][1];
        }
    }

    /// Neighbouring threads write neighbouring elements of y.
    template <int Shift>
    KRYLITH_FUNCTION void finish() const {
        const Blend<T> blend = task_.loaded_blend();
        KRYLITH_KEEP_LOOP
        for (unsigned at = thread_; at < static_cast<unsigned>(lanes * Size << Shift);
             at += threads) {
            const unsigned k = task_.y_is_row_major ? at >> Shift : at % (lanes * Size);
            const int c = task_.y_is_row_major ? at & last_chunk<Shift> : at / (lanes * Size),
                      pieces = words()[k / Size].pieces_of_row;
            if (pieces == 0 || c * width >= columns_left()) continue;
            const Chunk<T>* own = sums<Shift>() + c * plane + k;
            Chunk<T> sum = *own;
            KRYLITH_KEEP_LOOP
            for (int piece = 1; piece < pieces; ++piece) sum += own[piece * Size];
            task_.writer.write(task_, blend,
                               own_nodes()[k / Size] * Size + static_cast<int>(k % Size),
                               first_ + c * width, sum, [&] { return x_[(k << Shift) + c]; });
        }
    }

    const PanelTask<T>& task_;
    int thread_, number_;
    /// The first column.
    int first_;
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
            if (j < operands.columns)
                own = operands.result(blend, row, j, own, &operands.x(row, j));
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
        product,
        is_wide ? whole : PanelRoom::of(index, sizeof(T), panel_chunks / 2),
        static_cast<int>(ceil_div(product.columns, PanelProduct<T>::panel_columns)),
        has_chunks(product.x, product.columns),
        product.y.col_stride == 1,
        ChunkWriter<T>(product)};
    if (product.value_numbers != nullptr) {
        run_panels<T, std::uint8_t, 1, 4 / shrink, 2, 2>(index, task);
    } else if (index.node_size == 3) {
        run_panels<T, N, 3, 2 / shrink, 3, 1>(index, task);
    } else if (index.node_size == 2) {
        run_panels<T, N, 2, 2 / shrink, 3, 1>(index, task);
    } else if (!is_complex<T> && task.room.blocks_in(index.device()) > 2 &&
               (task.x_has_chunks || index.mean_nodes() < 2 * index.lanes())) {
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
