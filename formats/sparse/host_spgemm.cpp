// Gustavson, "Two fast algorithms for sparse matrices: multiplication and permuted transposition",
// 1978. A CPU thread can afford a slot for each column of the result, and then touches each term
// once, where merging compares all of a row's cursors for each entry that it writes.

#include "formats/sparse/host_spgemm.hpp"

#include <algorithm>

#include <krylith/kernels/runtime.hpp>

#include "device/host/clones.hpp"

namespace krylith::detail {
namespace {

/// Each range of rows should be long enough to pay for its slots, but threads need a few each.
Index range_count(const PatternView& A, Index slots) {
    const Index entries = A.offsets[A.rows] - A.offsets[0];
    if (const Index threads = host_threads(); threads > 1)
        return std::clamp<Index>(entries / 16384, 1, 3 * threads);
    return std::clamp<Index>(entries / (2 * slots + 16384), 1, 64);
}

/// Zeros whose pages cost nothing until they are touched. A range mostly meets few of the columns.
template <class Item>
auto lazy_zeros(Index count) {
    constexpr std::size_t size = sizeof(Item[1]);
    std::unique_ptr<Item[], void (*)(void*)> items(static_cast<Item*>(std::calloc(count + 1, size)),
                                                   std::free);
    if (!items) throw std::bad_alloc();
    return items;
}

/// Calls `task(first, end)` on each.
template <class Task>
void over_ranges(const PatternView& A, Index slots, const Task& task) {
    const Index count = range_count(A, slots);
    run_on_host(
        count, [&](Index k) { task(A.rows * k / count, A.rows * (k + 1) / count); },
        TaskLength::long_ones);
}

/// Calls `visit(k, e, column)` for entry k of A and entry e of B, for each term of a row.
template <class Visit>
void over_terms(const PatternView& A, const PatternView& B, const std::uint8_t* keep, Index row,
                const Visit& visit) {
    // The low half of a wide index is the whole of it.
    const auto* columns = static_cast<const int*>(B.columns.data);
    const Index stride = B.columns.wide ? 2 : 1;
    for (Index k = A.offsets[row], last = A.offsets[row + 1]; k < last; ++k) {
        if (keep != nullptr && keep[k] == 0) continue;
        const Index middle = A.columns[k];
        for (Index e = B.offsets[middle], end = B.offsets[middle + 1]; e < end; ++e)
            visit(k, e, columns[e * stride]);
    }
}

/// A slot for each column, in which one row at a time is summed.
template <class N>
class DenseRow {
public:
    explicit DenseRow(Index columns)
        : slots_(lazy_zeros<Slot>(columns)), met_(lazy_zeros<int>(columns)) {}

    void add(Index row, int column, N term) {
        Slot& slot = slots_[column];
        slot.sum += term;
        // Without a branch, which the CPU would often guess wrong.
        met_[count_] = column;
        count_ += int{std::exchange(slot.next_row, row + 1) != row + 1};
    }
    void sort() { std::sort(met_.get(), met_.get() + count_); }
    /// Calls `visit(column, sum)` for each entry, and leaves the row empty.
    template <class Visit>
    void take(const Visit& visit) {
        for (int c = 0; c < count_; ++c) visit(met_[c], std::exchange(slots_[met_[c]].sum, 0));
        count_ = 0;
    }
    /// The same where the row's columns are known.
    void take_into(const PatternView& pattern, Index row, N* values) {
        for (Index k = pattern.offsets[row], end = pattern.offsets[row + 1]; k < end; ++k)
            values[k] = std::exchange(slots_[pattern.columns[k]].sum, 0);
        count_ = 0;
    }

private:
    struct Slot {
        /// The one after the last row that has met this column.
        Index next_row;
        N sum;
    };
    decltype(lazy_zeros<Slot>(0)) slots_;
    decltype(lazy_zeros<int>(0)) met_;
    int count_ = 0;
};

/// Leaves a row of R A P in `whole`, and returns the entries of that row of R A.
template <Scalar T, class N>
Index sum_triple_row(const CsrView<T>& R, const CsrView<T>& A, const CsrView<T>& P, Index row,
                     DenseRow<N>& partial, DenseRow<N>& whole) {
    over_terms(R, A, nullptr, row, [&](Index k, Index e, int column) {
        partial.add(row, column, R.values[k] * A.values[e]);
    });
    Index count = 0;
    partial.take([&](int j, N sum) {
        ++count;
        for (Index e = P.offsets[j], end = P.offsets[j + 1]; e < end; ++e)
            whole.add(row, static_cast<int>(P.columns[e]), sum * P.values[e]);
    });
    return count;
}

/// c += a b for one block of each, whose rows lie a stride apart. `Step` divides the width.
template <int Step, class N>
KRYLITH_CPU_CLONES void add_block_product(const BlockView& of_a, const N* a, Index a_stride,
                                          const N* b, Index b_stride, int width, N* c,
                                          Index c_stride) {
    for (int r = 0; r < of_a.height; ++r, a += a_stride, c += c_stride) {
        for (int left = 0; left < width; left += Step) {
            N sums[Step];
            for (int j = 0; j < Step; ++j) sums[j] = c[left + j];
            for (int m = 0; m < of_a.width; ++m) {
                for (int j = 0; j < Step; ++j) sums[j] += a[m] * b[m * b_stride + left + j];
            }
            for (int j = 0; j < Step; ++j) c[left + j] = sums[j];
        }
    }
}

}  // namespace

template <Scalar T>
void HostSpgemm<T>::measure(const PatternView& A, const PatternView& B, const std::uint8_t* keep,
                            int* lengths) {
    over_ranges(A, B.cols, [=](Index first, Index end) {
        const auto next_rows = lazy_zeros<Index>(B.cols);
        for (Index row = first; row < end; ++row) {
            int count = 0;
            over_terms(A, B, keep, row, [&](Index /*k*/, Index /*e*/, int column) {
                count += int{std::exchange(next_rows[column], row + 1) != row + 1};
            });
            lengths[row] = count;
        }
    });
}

template <Scalar T>
void HostSpgemm<T>::fill(const CsrView<T>& A, const CsrView<T>& B, const CsrView<T>& C,
                         const std::uint8_t* keep) {
    over_ranges(A, B.cols, [=](Index first, Index end) {
        DenseRow<kernels::Number<T>> sums(B.cols);
        for (Index row = first; row < end; ++row) {
            over_terms(A, B, keep, row, [&](Index k, Index e, int column) {
                sums.add(row, column, A.values[k] * B.values[e]);
            });
            sums.sort();
            Index at = C.offsets[row];
            sums.take([&](int column, kernels::Number<T> sum) {
                C.columns.set(at, column);
                C.values[at++] = sum;
            });
        }
    });
}

template <Scalar T>
std::optional<Csr<T>> HostSpgemm<T>::triple(const Csr<T>& R, const Csr<T>& A, const Csr<T>& P,
                                            Index most_middle, Index most_entries, Index& middle) {
    using N = kernels::Number<T>;
    const CsrView<T> r(R), a(A), p(P);
    struct Band {
        std::vector<int> columns;
        std::vector<N> values;
        Index middle = 0;
    };
    std::vector<Band> bands(range_count(a, a.cols));
    const auto first_row = [&](Index band) { return r.rows * band / std::ssize(bands); };
    kernels::Array<Index> lengths(R.pattern->device(), r.rows + 1);
    run_on_host(
        std::ssize(bands),
        [&, lengths = lengths.data()](Index b) {
            DenseRow<N> partial(a.cols), whole(p.cols);
            Band& band = bands[b];
            for (Index row = first_row(b); row < first_row(b + 1) && band.middle <= most_middle &&
                                           std::ssize(band.columns) <= most_entries;
                 ++row) {
                band.middle += sum_triple_row(r, a, p, row, partial, whole);
                whole.sort();
                lengths[row] = 0;
                whole.take([&](int column, N sum) {
                    band.columns.push_back(column);
                    band.values.push_back(sum);
                    ++lengths[row];
                });
            }
        },
        TaskLength::long_ones);
    Index entries = middle = 0;
    for (const Band& band : bands) {
        middle += band.middle;
        entries += std::ssize(band.columns);
    }
    if (middle > most_middle || entries > most_entries) return std::nullopt;
    Csr<T> C = Csr<T>::on(Pattern::from_lengths(p.cols, std::move(lengths)));
    const CsrView<T> c(C);
    run_on_host(std::ssize(bands), [&](Index b) {
        Index at = c.offsets[first_row(b)];
        std::ranges::copy(bands[b].values, c.values + at);
        for (const int column : bands[b].columns) c.columns.set(at++, column);
    });
    return C;
}

template <Scalar T>
void HostSpgemm<T>::fill_triple(const CsrView<T>& R, const CsrView<T>& A, const CsrView<T>& P,
                                const CsrView<T>& C) {
    const Index count = range_count(A, A.cols);
    run_on_host(
        count,
        [&](Index k) {
            DenseRow<kernels::Number<T>> partial(A.cols), whole(P.cols);
            for (Index row = R.rows * k / count; row < R.rows * (k + 1) / count; ++row) {
                sum_triple_row(R, A, P, row, partial, whole);
                whole.take_into(C, row, C.values);
            }
        },
        TaskLength::long_ones);
}

template <Scalar T>
void HostSpgemm<T>::fill_blocks(const BlockView& of_a, const kernels::Number<T>* a,
                                const BlockView& of_b, const kernels::Number<T>* b,
                                const BlockView& of_c, kernels::Number<T>* c) {
    using N = kernels::Number<T>;
    const int width = of_c.width;
    const auto add = width % 6 == 0   ? add_block_product<6, N>
                     : width % 3 == 0 ? add_block_product<3, N>
                                      : add_block_product<1, N>;
    over_ranges(of_a, of_c.cols, [=](Index first, Index end) {
        const auto blocks = lazy_zeros<N*>(of_c.cols);
        for (Index row = first; row < end; ++row) {
            const Index a_stride = of_a.length(row) * of_a.width,
                        c_stride = of_c.length(row) * width;
            std::fill_n(c + of_c.position(row, of_c.offsets[row], 0), c_stride * of_c.height, N(0));
            for (Index k = of_c.offsets[row]; k < of_c.offsets[row + 1]; ++k)
                blocks[of_c.columns[k]] = c + of_c.position(row, k, 0);
            over_terms(of_a, of_b, nullptr, row, [&](Index k, Index e, int column) {
                const Index middle = of_a.columns[k];
                add(of_a, a + of_a.position(row, k, 0), a_stride, b + of_b.position(middle, e, 0),
                    of_b.length(middle) * width, width, blocks[column], c_stride);
            });
        }
    });
}

KRYLITH_INSTANTIATE_CLASS(HostSpgemm);

}  // namespace krylith::detail
