// Gremse, Hoefter, Schwen, Kiessling and Naumann, "GPU-accelerated sparse matrix-matrix
// multiplication by iterative row merging", 2015. A row of the product merges the sorted rows of B
// that the row of A names, so it needs no table, comes out sorted, and sums in a fixed order.

#include "formats/sparse/spgemm.hpp"

#include "device/team.hpp"
#include "formats/sparse/host_spgemm.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

constexpr int cursors_per_lane = 8, max_cursors = cursors_per_lane * warp_lanes;
constexpr int used_up = INT32_MAX;

#ifdef __CUDA_ARCH__
constexpr int cursors_per_thread = cursors_per_lane;
__device__ int cursors_in_use(int /*length*/) { return cursors_per_lane; }
#else
constexpr int cursors_per_thread = max_cursors;
KRYLITH_FUNCTION int cursors_in_use(int length) { return length; }
#endif

/// Takes the entries of one warp's rows of C. A GPU writes part of a sector as slowly as a whole
/// one, so where they fit they are collected in shared memory, and leave together.
template <class T>
class WarpOutput {
public:
    KRYLITH_FUNCTION WarpOutput(const CsrView<T>& C, [[maybe_unused]] const Team& team,
                                [[maybe_unused]] Index thread)
        : C_(C) {
#ifdef __CUDA_ARCH__
        constexpr int warps = block_threads / warp_lanes, room = 4096 / (sizeof(Number<T>) + 4);
        __shared__ Number<T> values[warps][room];
        __shared__ int columns[warps][room];
        const Index lead = thread & -warp_lanes, end = team.row(lead + warp_lanes);
        first_ = C.offsets[team.row(lead)];
        const Index count = C.offsets[end < C.rows ? end : C.rows] - first_;
        collected_ = count <= room ? static_cast<int>(count) : 0;
        values_ = values[threadIdx.x / warp_lanes];
        columns_ = columns[threadIdx.x / warp_lanes];
#endif
    }
    KRYLITH_FUNCTION void put(Index position, int column, Number<T> value) const {
        if (collected_ == 0) return write(position, column, value);
        columns_[position - first_] = column;
        values_[position - first_] = value;
    }
    KRYLITH_FUNCTION void flush() const {
        meet_lanes();
        spread_over_lanes(collected_, [&](int k) { write(first_ + k, columns_[k], values_[k]); });
        meet_lanes();
    }

private:
    KRYLITH_FUNCTION void write(Index position, int column, Number<T> value) const {
        C_.columns.set(position, column);
        C_.values[position] = value;
    }

    const CsrView<T>& C_;
    Index first_ = 0;
    int collected_ = 0;
    int* columns_ = nullptr;
    Number<T>* values_ = nullptr;
};

/// Writes the rows of C, or without `Fills` their lengths. Where B `IsThin`, with at most one entry
/// a row, the merge needs no loads and half the registers.
template <class T, bool Fills, bool IsThin>
struct MergeRows {
    Team team;
    CsrView<T> A, B, C;
    const std::uint8_t* keep;
    int* lengths;

    /// The low half of a wide index is the whole of it.
    KRYLITH_FUNCTION int column_of_b(Index k) const {
        return static_cast<const int*>(B.columns.data)[B.columns.wide ? 2 * k : k];
    }

    /// Calls `emit(ordinal, column, sum)` in the team's first lane, and returns how often.
    template <class Emit>
    KRYLITH_FUNCTION int merge(Index row, int length, int lane, Emit emit) const {
        const int cursors = cursors_in_use(length);
        Index at[cursors_per_thread];
        int left[cursors_per_thread], columns[cursors_per_thread];
        Number<T> factors[cursors_per_thread], values[cursors_per_thread];
        for (int c = 0; c < cursors; ++c) {
            const int e = lane + c * team.size;
            const Index entry = e < length ? A.offsets[row] + e : -1;
            const bool kept = entry >= 0 && (keep == nullptr || keep[entry] != 0);
            at[c] = kept ? B.offsets[A.columns[entry]] : 0;
            left[c] = kept ? static_cast<int>(B.length(A.columns[entry])) : 0;
            columns[c] = left[c] > 0 ? column_of_b(at[c]) : used_up;
            factors[c] = Fills && kept ? A.values[entry] : Number<T>(0);
            values[c] = Fills && left[c] > 0 ? B.values[at[c]] : Number<T>(0);
            if (IsThin) values[c] = factors[c] * values[c];
        }

        for (int count = 0;;) {
            int least = used_up;
            for (int c = 0; c < cursors; ++c) least = columns[c] < least ? columns[c] : least;
            least = team.join(least, [](int a, int b) { return a < b ? a : b; });
            if (Team::all_teams(least == used_up)) return count;
            Number<T> sum = 0;
            for (int c = 0; c < cursors; ++c) {
                if (columns[c] != least || least == used_up) continue;
                if (Fills) sum += IsThin ? values[c] : factors[c] * values[c];
                columns[c] = !IsThin && --left[c] > 0 ? column_of_b(++at[c]) : used_up;
                if (Fills && !IsThin) values[c] = B.values[at[c]];
            }
            if (Fills) sum = team.sum(sum);
            if (least == used_up) continue;
            if (lane == 0) emit(count, least, sum);
            ++count;
        }
    }

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index row = team.row(thread);
        const int lane = team.lane(thread);
        const bool wanted = row < A.rows && (!Fills || lengths[row] > 0);
        if (Team::all_teams(!wanted)) return;
        const int length = wanted ? static_cast<int>(A.length(row)) : 0;
        if constexpr (Fills) {
            const WarpOutput<T> output(C, team, thread);
            const Index first = wanted ? C.offsets[row] : 0;
            merge(row, length, lane, [&](int ordinal, int column, Number<T> sum) {
                output.put(first + ordinal, column, sum);
            });
            output.flush();
        } else {
            const int count = merge(row, length, lane, [](int, int, Number<T>) {});
            if (wanted && lane == 0) lengths[row] = count;
        }
    }
};

/// Merging needs no work space, but on the host it keeps up only where all rows of A are short.
bool merges(const Device& device, Index longest) { return device.is_cuda() || longest <= 4; }

/// `of_b` is B's pattern.
template <bool Fills, class T>
void merge_rows(const Pattern& of_b, Index longest, const CsrView<T>& A, const CsrView<T>& B,
                const CsrView<T>& C, const std::uint8_t* keep, int* lengths) {
    const Device& device = of_b.device();
    const Team team(device, ceil_div(longest, cursors_per_lane));
    if (of_b.entries() <= of_b.rows && of_b.longest_row() <= 1) {
        for_each(device, team.threads(A.rows),
                 MergeRows<T, Fills, true>{team, A, B, C, keep, lengths});
    } else {
        for_each(device, team.threads(A.rows),
                 MergeRows<T, Fills, false>{team, A, B, C, keep, lengths});
    }
}

struct CountPieces {
    PatternView A;
    Index* counts;
    KRYLITH_FUNCTION void operator()(Index row) const {
        counts[row] = (A.length(row) + max_cursors - 1) / max_cursors;
    }
};

template <class T>
struct ListPieces {
    PatternView A;
    CsrView<T> sums;
    Index* piece_offsets;

    KRYLITH_FUNCTION void operator()(Index piece) const {
        const Index row = sums.row_of(piece);
        sums.columns.set(piece, piece);
        sums.values[piece] = 1;
        piece_offsets[piece] = A.offsets[row] + (piece - sums.offsets[row]) * max_cursors;
        if (piece + 1 == sums.offsets[sums.rows]) piece_offsets[piece + 1] = A.offsets[A.rows];
    }
};

/// A B as a product whose left rows are shorter: one that sums the products of A's pieces with B.
template <Scalar T>
std::pair<Csr<T>, Csr<T>> cut_long_rows(const Device& device, const CsrView<T>& A, const Csr<T>& B,
                                        const std::uint8_t* keep) {
    Array<Index> counts(device, A.rows + 1);
    for_each(device, A.rows, CountPieces{A, counts.data()});
    Pattern pattern = Pattern::from_lengths(0, std::move(counts));
    const Index count = pattern.cols = pattern.entries();
    Csr<T> sums = Csr<T>::on(std::move(pattern));
    const Array<Index> offsets(device, count + 1);
    for_each(device, count, ListPieces<T>{A, CsrView<T>(sums), offsets.data()});
    CsrView<T> pieces = A;
    pieces.rows = count;
    pieces.offsets = {offsets.data(), true};
    RowLengths lengths;
    return {std::move(sums), Spgemm<T>::multiply({pieces, max_cursors}, B, lengths, keep)};
}

/// Without `lengths`, writes the rows of C.
template <class T>
struct AddRows {
    CsrView<T> A, B, C;
    Number<T> alpha, beta;
    Index* lengths;

    KRYLITH_FUNCTION void operator()(Index row) const {
        Index a = A.offsets[row], b = B.offsets[row], count = 0;
        for (; a < A.offsets[row + 1] || b < B.offsets[row + 1]; ++count) {
            const Index of_a = a < A.offsets[row + 1] ? A.columns[a] : INT64_MAX;
            const Index of_b = b < B.offsets[row + 1] ? B.columns[b] : INT64_MAX;
            Number<T> sum = of_a <= of_b ? alpha * A.values[a++] : Number<T>(0);
            if (of_b <= of_a) sum += beta * B.values[b++];
            if (lengths != nullptr) continue;
            C.columns.set(C.offsets[row] + count, of_a < of_b ? of_a : of_b);
            C.values[C.offsets[row] + count] = sum;
        }
        if (lengths != nullptr) lengths[row] = count;
    }
};

}  // namespace

template <Scalar T>
Array<int> Spgemm<T>::measure(const LeftFactor<T>& factor, const Csr<T>& B,
                              const std::uint8_t* keep) {
    if (B.pattern->cols >= used_up)
        refuse("sparse_product: B has ", B.pattern->cols, " columns; expected fewer than ",
               used_up);
    const Device& device = B.pattern->device();
    const auto& [A, longest] = factor;
    if (merges(device, longest) && longest > max_cursors) {
        const auto [sums, pieces] = cut_long_rows(device, A, B, keep);
        return measure(LeftFactor<T>::of(sums), pieces);
    }
    Array<int> lengths(device, A.rows);
    // No value is read, so one kernel serves every type.
    const CsrView<float> left(A, nullptr), right(B.pattern->view(), nullptr);
    if (merges(device, longest)) {
        merge_rows<false>(*B.pattern, longest, left, right, left, keep, lengths.data());
    } else {
        HostSpgemm<float>::measure(left, right, keep, lengths.data());
    }
    return lengths;
}

template <Scalar T>
Csr<T> Spgemm<T>::multiply(const LeftFactor<T>& factor, const Csr<T>& B, RowLengths& lengths,
                           const std::uint8_t* keep) {
    const Device& device = B.pattern->device();
    const auto& [A, longest] = factor;
    if (merges(device, longest) && longest > max_cursors) {
        const auto [sums, pieces] = cut_long_rows(device, A, B, keep);
        return multiply(LeftFactor<T>::of(sums), pieces, lengths);
    }
    if (!lengths) lengths = measure(factor, B, keep);
    Array<Index> wide(device, A.rows + 1);
    for_each(device, A.rows, CopyIndices{{lengths->data(), false}, {wide.data(), true}});
    // A statement of its own, so that `wide` is gone before the values are allocated.
    Pattern pattern = Pattern::from_lengths(B.pattern->cols, std::move(wide));
    Csr<T> C = Csr<T>::on(std::move(pattern));
    if (merges(device, longest)) {
        merge_rows<true>(*B.pattern, longest, A, CsrView<T>(B), CsrView<T>(C), keep,
                         lengths->data());
    } else {
        HostSpgemm<T>::fill(A, CsrView<T>(B), CsrView<T>(C), keep);
    }
    return C;
}

template <Scalar T>
Csr<T> Spgemm<T>::add(T alpha, const Csr<T>& A, T beta, const Csr<T>& B) {
    const Pattern& shape = *A.pattern;
    Array<Index> lengths(shape.device(), shape.rows + 1);
    AddRows<T> pass{CsrView<T>(A), CsrView<T>(B), CsrView<T>(A),
                    number(alpha), number(beta),  lengths.data()};
    for_each(shape.device(), shape.rows, pass);
    Csr<T> C = Csr<T>::on(Pattern::from_lengths(shape.cols, std::move(lengths)));
    pass.C = CsrView<T>(C);
    pass.lengths = nullptr;
    for_each(shape.device(), shape.rows, pass);
    return C;
}

KRYLITH_INSTANTIATE_CLASS(Spgemm);

}  // namespace krylith::detail
