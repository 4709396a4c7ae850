#include "formats/auxiliary/tiles/product.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// One thread's part of a tile, in three stages with a barrier between them. A node has `Size`
/// rows. While the thread multiplies one batch of entries, the next is on its way. Instructions are
/// as scarce here as bandwidth, so all strides are constants. `Stored` is a value, or its
/// number in a table.
template <class T, class Stored, int Size, int Batch>
class TileThread {
    using N = Number<T>;
    static constexpr bool has_table = !std::same_as<Stored, N>;
    static constexpr int room = node_room_for(Size * sizeof(T)),
                         step_values = Size * Size * tile_threads;
    /// The elements of y that a thread writes.
    static constexpr int own_count = (room * Size + tile_threads - 1) / tile_threads;

public:
    /// A table lies in shared memory, before all else. Each thread fetches one of its values.
    static constexpr int table_room = has_table ? tile_threads : 0;

    KRYLITH_FUNCTION TileThread(const TileProduct<T>& product, int number, int thread, N* shared)
        : product_(product),
          number_(number),
          thread_(thread),
          tile_(product.index.tiles[number]),
          sums_(shared + table_room),
          x_(sums_ + ((product.index.slots_per_node + 1) * room + tile_threads) * Size),
          codes_(product.index.codes + (Index{tile_.first_step} * tile_threads + thread)),
          values_(first_stored(product) + (Index{tile_.first_step} * step_values + thread)),
          steps_to_load_(tile_.steps) {}

    KRYLITH_FUNCTION void gather() {
        constexpr int at_once = 4;
        const int count = tile_.all_nodes * Size;
        node_ = stream(product_.index.starts + (Index{number_} * tile_threads + thread_));
        load(even_);
        if (has_table) start_copy(sums_ - table_room + thread_, product_.values + thread_);
        KRYLITH_KEEP_LOOP
        for (int first = thread_; first < count; first += at_once * tile_threads) {
            int rows[at_once];
            for (int b = 0; b < at_once; ++b)
                rows[b] = first + b * tile_threads < count ? row_of(first, b) : 0;
            for (int b = 0; b < at_once; ++b) {
                if (first + b * tile_threads < count)
                    start_copy(x_ + first + b * tile_threads, advanced(product_.x.data, rows[b]));
            }
        }
        if (thread_ < Size) x_[count + thread_] = 0;
        load(odd_);
        await_copies();
    }

    /// Leaves the sum of each piece of a node at the node's number plus the thread's.
    KRYLITH_FUNCTION void multiply() {
        begin_node();
        KRYLITH_KEEP_LOOP
        for (int left = tile_.steps; left > 0; left -= 2 * Batch) {
            add(even_, left);
            load(even_);
            add(odd_, left - Batch);
            load(odd_);
        }
        leave_sums();
        // What `finish` needs first arrives during the barrier.
        const NodeEnd* ends = product_.index.ends + Index{number_} * room;
        for (int b = 0; b < own_count; ++b) {
            const int k = thread_ + b * tile_threads;
            const bool exists = k < tile_.own_nodes * Size;
            rows_[b] = exists ? row_of(thread_, b) : -1;
            ends_[b] = exists ? ends[k / Size] : NodeEnd{};
            first_threads_[b] = exists && k >= Size ? ends[k / Size - 1].thread : 0;
        }
    }

    /// Returns the thread's terms of the dot.
    KRYLITH_FUNCTION Wide<T> finish() const {
        N sums[own_count];
        for (int b = 0; b < own_count; ++b) sums[b] = sum_of(b);
        const Ending ending = product_.ending();
        return ending == Ending::relax ? store<Ending::relax>(sums)
               : ending == Ending::dot ? store<Ending::dot>(sums)
                                       : store<Ending::blend>(sums);
    }

private:
    struct Entries {
        TileCode codes[Batch];
        Stored blocks[Batch][Size * Size];
    };

    KRYLITH_FUNCTION static const Stored* first_stored(const TileProduct<T>& product) {
        if constexpr (has_table) {
            return product.value_numbers;
        } else {
            return product.values;
        }
    }
    KRYLITH_FUNCTION N value_of(Stored stored) const {
        if constexpr (has_table) {
            return (sums_ - table_room)[stored];
        } else {
            return stored;
        }
    }
    /// Of element `first + b * tile_threads` of the tile's x.
    KRYLITH_FUNCTION int row_of(int first, int b) const {
        const int* nodes = product_.index.nodes;
        if (Size == 1) return advanced(nodes, tile_.first_node + first)[b * tile_threads];
        const auto k = static_cast<unsigned>(first + b * tile_threads);
        return *advanced(nodes, tile_.first_node + static_cast<int>(k / Size)) * Size +
               static_cast<int>(k % Size);
    }
    KRYLITH_FUNCTION void load(Entries& entries) {
        for (int b = 0; b < Batch; ++b) {
            if (b >= steps_to_load_) continue;
            entries.codes[b].bits = stream(codes_ + b * tile_threads);
            for (int e = 0; e < Size * Size; ++e)
                entries.blocks[b][e] = stream(values_ + b * step_values + e * tile_threads);
        }
        const int taken = steps_to_load_ < Batch ? steps_to_load_ : Batch;
        steps_to_load_ -= taken;
        codes_ = advanced(codes_, taken, tile_threads * sizeof(std::uint16_t));
        values_ = advanced(values_, taken, step_values * sizeof(Stored));
    }
    KRYLITH_FUNCTION void begin_node() {
        for (int r = 0; r < Size; ++r) {
            own_x_[r] = x_[node_ * Size + r];
            node_sums_[r] = 0;
        }
    }
    KRYLITH_FUNCTION void leave_sums() const {
        for (int r = 0; r < Size; ++r) (sums_ + thread_ * Size)[node_ * Size + r] = node_sums_[r];
    }
    /// Slots count from 1, and follow the sums.
    KRYLITH_FUNCTION N* slot(int number, int element) const {
        return sums_ + (tile_threads + number * room) * Size + element;
    }
    KRYLITH_FUNCTION void add(const Entries& entries, int count) {
        if (count <= 0) return;
        const bool conjugates_mirror = product_.conjugate != product_.index.conjugate;
        N others[Batch][Size], blocks[Batch][Size * Size];
        for (int b = 0; b < Batch; ++b) {
            for (int c = 0; c < Size; ++c) others[b][c] = x_[entries.codes[b].node() * Size + c];
            for (int e = 0; e < Size * Size; ++e) blocks[b][e] = value_of(entries.blocks[b][e]);
        }
        for (int b = 0; b < Batch; ++b) {
            if (b >= count) return;
            const TileCode code = entries.codes[b];
            const N* block = blocks[b];
            for (int c = 0; c < Size; ++c) {
                N mirrored = conj_if(conjugates_mirror, block[c]) * own_x_[0];
                for (int r = 0; r < Size; ++r) {
                    node_sums_[r] +=
                        conj_if(product_.conjugate, block[r * Size + c]) * others[b][c];
                    if (r > 0)
                        mirrored += conj_if(conjugates_mirror, block[r * Size + c]) * own_x_[r];
                }
                if (code.slot() != 0) *slot(code.slot(), code.node() * Size + c) = mirrored;
            }
            if (!code.is_last()) continue;
            leave_sums();
            ++node_;
            begin_node();
        }
    }
    KRYLITH_FUNCTION N sum_of(int b) const {
        const int k = thread_ + b * tile_threads;
        if (rows_[b] < 0) return 0;
        N sum = sums_[k + first_threads_[b] * Size];
        KRYLITH_KEEP_LOOP
        for (int thread = first_threads_[b] + 1; thread <= ends_[b].thread; ++thread)
            sum += sums_[k + thread * Size];
        for (int number = 1; number <= TileCode::most_slots; ++number) {
            if (number <= ends_[b].used_slots) sum += *slot(number, k);
        }
        return sum;
    }
    template <Ending End>
    KRYLITH_FUNCTION Wide<T> store(N (&sums)[own_count]) const {
        Operands<T> operands = product_;
        if (End == Ending::blend) operands.blend.load();
        Wide<T> dot = 0;
        // All loads come before the first store, which might else have changed them.
        for (int b = 0; b < own_count; ++b) {
            if (rows_[b] >= 0)
                sums[b] = operands.template result<End>(rows_[b], sums[b],
                                                        x_[thread_ + b * tile_threads], dot);
        }
        for (int b = 0; b < own_count; ++b) {
            if (rows_[b] >= 0) operands.y.data[rows_[b]] = sums[b];
        }
        return dot;
    }

    const TileProduct<T>& product_;
    int number_, thread_;
    Tile tile_;
    N *sums_, *x_;

    const std::uint16_t* codes_;
    const Stored* values_;
    int steps_to_load_;
    Entries even_{}, odd_{};

    /// The node that the run is in.
    int node_ = 0;
    N own_x_[Size]{}, node_sums_[Size]{};

    int rows_[own_count]{}, first_threads_[own_count]{};
    NodeEnd ends_[own_count]{};
};

#ifdef __CUDACC__
template <class T, class Stored, int Size, int Batch, int MinBlocks>
__global__ __launch_bounds__(tile_threads, MinBlocks) void tile_kernel(
    const __grid_constant__ TileProduct<T> product) {
    extern __shared__ __align__(16) char tile_memory[];
    await_earlier_kernels();
    TileThread<T, Stored, Size, Batch> thread(product, blockIdx.x, threadIdx.x,
                                              reinterpret_cast<Number<T>*>(tile_memory));
    thread.gather();
    __syncthreads();
    thread.multiply();
    __syncthreads();
    Wide<T> dot = thread.finish();
    if (product.dot == nullptr) return;
    dot = block_sum(dot);
    if (threadIdx.x == 0) product.tile_dots[blockIdx.x] = dot;
}
#endif

template <class T, class Stored, int Size, int Batch, int MinBlocks>
void run_tiles(const TileIndex& index, const TileProduct<T>& product) {
    const Device& device = index.tiles.device();
    const int shared_count = index.shared_count() + TileThread<T, Stored, Size, Batch>::table_room;
    if (device.is_cuda()) {
#ifdef __CUDACC__
        launch(device, tile_kernel<T, Stored, Size, Batch, MinBlocks>,
               {index.tiles.size(), 1, tile_threads, shared_count * int{sizeof(T)}}, product);
#endif
        return;
    }
    std::vector<Number<T>> shared(shared_count);
    for (int tile = 0; tile < index.tiles.size(); ++tile) {
        std::vector<TileThread<T, Stored, Size, Batch>> threads;
        for (int k = 0; k < tile_threads; ++k)
            threads.emplace_back(product, tile, k, shared.data()).gather();
        for (auto& thread : threads) thread.multiply();
        product.tile_dots[tile] = 0;
        for (const auto& thread : threads) product.tile_dots[tile] += thread.finish();
    }
}

template <class T>
struct AddTileDots : ProductPass<T> {
    const Wide<T>* tile_dots;
    KRYLITH_FUNCTION Wide<T> operator()(Index tile, Index /*column*/) const {
        return tile_dots[tile];
    }
};

}  // namespace

template <Scalar T>
void multiply_tiles(const TileIndex& index, const TileProduct<T>& product) {
    using N = Number<T>;
    constexpr int shrink = sizeof(T) == 16 ? 2 : 1;
    // Shared memory is taken from the cache, which also holds the loads in flight. So fewer large
    // tiles run at once than would fit, each with more loads.
    const std::size_t bytes = index.shared_count() * sizeof(T);
    if (product.value_numbers != nullptr) {
        run_tiles<T, std::uint8_t, 1, 3 / shrink, 5>(index, product);
    } else if (index.node_size == 3) {
        run_tiles<T, N, 3, 2 / shrink, 2>(index, product);
    } else if (index.node_size == 2) {
        run_tiles<T, N, 2, 2 / shrink, 3>(index, product);
    } else if (bytes <= 37 << 10) {
        run_tiles<T, N, 1, 3 / shrink, 5>(index, product);
    } else if (bytes <= 47 << 10) {
        run_tiles<T, N, 1, 4 / shrink, 4>(index, product);
    } else {
        run_tiles<T, N, 1, 6 / shrink, 3>(index, product);
    }
    if (product.dot != nullptr)
        reduce(Space(index.tiles.device(), index.tiles.size()), 1,
               AddTileDots<T>{{product}, product.tile_dots});
}

#define KRYLITH_INSTANTIATE(T) \
    template void multiply_tiles(const TileIndex&, const TileProduct<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
