// A warp sums a few rows of R A in one table, and those times P in another. The first table may be
// emptied into the second at any time, so only the result has to fit.

#include "formats/sparse/triple_product.hpp"

#include "device/loads.hpp"
#include "device/team.hpp"
#include "formats/sparse/row_table.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// For the sample, and for the rows that did not fit the usual tables.
constexpr TripleShape roomy_shape{0, 1024, 1024};
constexpr int sampled_triple_rows = 256;
/// Short rows go together until they have so many entries, which keeps the lanes busy.
constexpr double entries_of_group = 100;
/// One warp takes about a millisecond for so many terms.
constexpr Index most_terms_of_row = Index{1} << 19;
/// A key is a column plus one, and above these bits the row's place in its group.
constexpr int column_bits = 28, most_log2_group = 3;

template <class T>
struct NarrowRows {
    int *offsets, *columns;
    Number<T>* values;

    static NarrowRows of(const Csr<T>& A) {
        return {static_cast<int*>(A.pattern->offsets.data()),
                static_cast<int*>(A.pattern->columns.data()), A.values.data()};
    }
};

/// A row of the right factor, and what it is multiplied by.
template <class T>
struct ScaledRow {
    int row, tag;
    Number<T> factor;
};

/// Calls `add(keys, terms)` for all entries of `count` rows of B, one for each lane at a time,
/// until it returns false.
template <class T, class Rows, class Add>
KRYLITH_FUNCTION bool over_scaled_rows(const NarrowRows<T>& B, int count, Rows rows, Add add) {
    constexpr int empty = INT32_MIN;
    KRYLITH_KEEP_LOOP
    for (int first = 0; first < count; first += warp_lanes) {
        PerLane<int> ends, shifts, tags;
        PerLane<Number<T>> factors;
        each_lane([&](int lane) {
            if (first + lane >= count) return;
            const ScaledRow<T> own = rows(first + lane);
            const int start = B.offsets[own.row], end = B.offsets[own.row + 1];
            // An empty row takes a place too, so that no two rows end at the same one.
            ends[lane] = end > start ? end - start : 1;
            shifts[lane] = end > start ? end : empty;
            tags[lane] = own.tag + 1;
            factors[lane] = own.factor;
        });
        sum_up_lanes(ends);
        const int places = from_lane(ends, warp_lanes - 1);
        each_lane([&](int lane) { shifts[lane] -= shifts[lane] != empty ? ends[lane] : 0; });

        // The next entries are under way while the present ones are added.
        PerLane<int> columns, sources;
        PerLane<Number<T>> values;
        int passed = 0;
        const auto load = [&](int place) {
            const std::uint32_t last_places = lanes_or([&](int lane) {
                const auto last = static_cast<unsigned>(ends[lane] - 1 - place);
                return last < warp_lanes ? 1U << last : 0;
            });
            each_lane([&](int lane) {
                sources[lane] = passed + rank_of(last_places, lane);
                const int shift = from_lane(shifts, sources[lane]);
                const bool has_entry = place + lane < places && shift != empty;
                columns[lane] = has_entry ? *advanced(B.columns, shift + place + lane) : -1;
                values[lane] = has_entry ? *advanced(B.values, shift + place + lane) : Number<T>(0);
            });
            passed += count_lanes(last_places);
        };
        load(0);
        KRYLITH_KEEP_LOOP
        for (int place = warp_lanes; place < places + warp_lanes; place += warp_lanes) {
            PerLane<int> keys;
            PerLane<Number<T>> terms;
            each_lane([&](int lane) {
                const int tag = from_lane(tags, sources[lane]);
                keys[lane] = columns[lane] < 0 ? 0 : tag + columns[lane];
                terms[lane] = from_lane(factors, sources[lane]) * values[lane];
            });
            if (place < places) load(place);
            if (!add(keys, terms)) return false;
        }
    }
    return true;
}

/// What the warps tell each other and the host.
struct TripleCounts {
    int entries, middle_entries, longest;
    /// The groups that did not fit the usual tables, and the rows that fit none.
    int put_off, failed;
};

enum class TripleRows { sampled, grouped, put_off };

template <class T>
struct MultiplyThree {
    using Table = RowTable<Number<T>>;

    NarrowRows<T> R, A, P;
    /// With offsets, the rows go to their places. Without, each group takes the next free ones.
    NarrowRows<T> C;
    int rows, room_for_entries;
    Index* lengths;
    int* starts;
    TripleCounts* counts;
    int* put_off;
    TripleShape shape;
    TripleRows which;
    int log2_put_off;

    KRYLITH_FUNCTION void operator()(char* room, int first_item, int stride) const {
        // The rows that were put off are mostly none.
        const int items = which == TripleRows::put_off   ? counts->put_off << log2_put_off
                          : which == TripleRows::sampled ? sampled_triple_rows
                                                         : ((rows - 1) >> shape.log2_group) + 1;
        if (first_item >= items) return;
        Table middle(room, shape.middle_slots),
            result(room + Table::bytes(shape.middle_slots), shape.result_slots);
        for (int item = first_item; item < items; item += stride) {
            const int first = first_row(item), left = rows - first;
            if (left <= 0) continue;
            const int count = left < 1 << shape.log2_group ? left : 1 << shape.log2_group;
            if (sum_rows(first, count, middle, result)) {
                write(first, count, result, middle.scratch());
            } else if (is_leader() && which == TripleRows::grouped) {
                put_off[add_atomically(counts->put_off, 1)] = first;
            } else if (is_leader()) {
                add_atomically(counts->failed, 1);
            }
            middle.clear();
            result.clear();
        }
    }

    KRYLITH_FUNCTION int first_row(int item) const {
        if (which == TripleRows::grouped) return item << shape.log2_group;
        if (which == TripleRows::put_off)
            return put_off[item >> log2_put_off] + (item & ((1 << log2_put_off) - 1));
        return static_cast<int>(
            (Index{item} * rows + static_cast<Index>(scramble(item) >> 1) % rows) /
            sampled_triple_rows);
    }

    /// False if the result does not fit.
    KRYLITH_FUNCTION bool sum_rows(int first, int count, Table& middle, Table& result) const {
        const auto pass_on = [&] {
            if (which == TripleRows::sampled && is_leader())
                add_atomically(counts->middle_entries, middle.size());
            const bool fits = over_scaled_rows(
                P, middle.size(),
                [&](int ordinal) {
                    const int key = middle.key(ordinal) - 1, row = key & ((1 << column_bits) - 1);
                    return ScaledRow<T>{row, key - row, middle.sum(ordinal)};
                },
                [&](PerLane<int>& keys, PerLane<Number<T>>& terms) {
                    if (!result.has_room()) return false;
                    result.add(keys, terms);
                    return true;
                });
            middle.clear();
            return fits;
        };
        const int start = R.offsets[first];
        return over_scaled_rows(
                   A, R.offsets[first + count] - start,
                   [&](int k) {
                       int place = 0;
                       for (int r = 1; r < count; ++r)
                           place += int{R.offsets[first + r] <= start + k};
                       return ScaledRow<T>{R.columns[start + k], place << column_bits,
                                           R.values[start + k]};
                   },
                   [&](PerLane<int>& keys, PerLane<Number<T>>& terms) {
                       middle.add(keys, terms);
                       return middle.has_room() || pass_on();
                   }) &&
               pass_on();
    }

    /// Sorts by counting the lesser keys, which is quickest for so few.
    KRYLITH_FUNCTION void write(int first, int count, const Table& result, int* listed) const {
        const int size = result.size();
        if (which == TripleRows::sampled) {
            if (is_leader()) add_atomically(counts->entries, size);
            if (is_leader()) raise_atomically(counts->longest, size);
            return;
        }
        PerLane<int> taken;
        each_lane([&](int lane) {
            if (lane > 0) return;
            taken[0] =
                C.offsets != nullptr ? C.offsets[first] : add_atomically(counts->entries, size);
        });
        spread_over_lanes((size + 3) & ~3,
                          [&](int k) { listed[k] = k < size ? result.key(k) : INT32_MAX; });
        meet_lanes();
        const auto rank = [&](int key) {
            struct alignas(16) Four {
                int keys[4];
            };
            int lesser = 0;
            for (int k = 0; k < size; k += 4) {
                Four four;
                memcpy(&four, __builtin_assume_aligned(listed + k, 16), sizeof(Four));
                for (const int other : four.keys) lesser += int{other < key};
            }
            return lesser;
        };
        const int start = from_lane(taken, 0);
        if (start >= 0 && start <= room_for_entries - size)
            spread_over_lanes(size, [&](int k) {
                const int key = listed[k], at = start + rank(key);
                C.columns[at] = (key - 1) & ((1 << column_bits) - 1);
                C.values[at] = result.sum(k);
            });
        if (C.offsets != nullptr) return;
        PerLane<int> before;
        each_lane([&](int lane) {
            before[lane] = lane == 0 ? 0 : lane < count ? rank(lane << column_bits) : size;
        });
        each_lane([&](int lane) {
            const int end = from_lane(before, lane + 1);
            if (lane >= count) return;
            lengths[first + lane] = end - before[lane];
            starts[first + lane] = start + before[lane];
        });
    }
};

template <class Item>
struct MoveIntoPlace {
    Team team;
    PatternView pattern;
    const int* starts;
    const Item* from;
    Item* to;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index row = team.row(thread);
        if (row >= pattern.rows) return;
        const Index first = pattern.offsets[row], end = pattern.offsets[row + 1],
                    shift = starts[row] - first;
        for (Index k = first + team.lane(thread); k < end; k += team.size) to[k] = from[k + shift];
    }
};

template <Scalar T>
MultiplyThree<T> pass_for(const Csr<T>& R, const Csr<T>& A, const Csr<T>& P,
                          Array<TripleCounts>& counts) {
    counts.clear();
    MultiplyThree<T> pass{};
    pass.R = NarrowRows<T>::of(R);
    pass.A = NarrowRows<T>::of(A);
    pass.P = NarrowRows<T>::of(P);
    pass.rows = static_cast<int>(R.pattern->rows);
    pass.counts = counts.data();
    return pass;
}

template <Scalar T>
void run_three(const Device& device, MultiplyThree<T> pass, TripleShape shape, TripleRows which,
               Index warps) {
    using Table = RowTable<Number<T>>;
    pass.shape = shape;
    pass.which = which;
    for_each_warp_with_room(
        device, warps, Table::bytes(shape.middle_slots) + Table::bytes(shape.result_slots), pass);
}

int slots_for(double entries, int least, int most) {
    return std::clamp(
        static_cast<int>(std::bit_ceil(static_cast<unsigned>((entries + warp_lanes) * 4 / 3))),
        least, most);
}

}  // namespace

template <Scalar T>
std::optional<TripleProduct<T>> TripleProduct<T>::plan(const Csr<T>& R, const Csr<T>& A,
                                                       const Csr<T>& P) {
    for (const Pattern* pattern : {R.pattern.get(), A.pattern.get(), P.pattern.get()}) {
        if (pattern->offsets.wide() || pattern->columns.wide() || pattern->rows == 0 ||
            pattern->cols >= (1 << column_bits) - 1)
            return std::nullopt;
    }
    if (R.pattern->longest_row() * A.pattern->longest_row() > most_terms_of_row)
        return std::nullopt;
    const Device& device = R.pattern->device();
    Array<TripleCounts> counts(device, 1);
    run_three(device, pass_for(R, A, P, counts), roomy_shape, TripleRows::sampled,
              sampled_triple_rows);
    const TripleCounts found = counts.read(0);
    const double middle = 1.0 * found.middle_entries / sampled_triple_rows,
                 result = 1.0 * found.entries / sampled_triple_rows,
                 rows = static_cast<double>(R.pattern->rows);
    if (found.failed > 0 || middle * rows > 3.0 * static_cast<double>(A.values.size()) ||
        needs_wide_indices(static_cast<Index>(2 * result * rows)))
        return std::nullopt;
    int log2_group = 0;
    while (log2_group < most_log2_group &&
           (2 << log2_group) * std::max(middle, 2 * result) <= entries_of_group)
        ++log2_group;
    const int group = 1 << log2_group;
    // Long rows lie together, but seldom fill a whole group.
    const int result_slots =
        slots_for(std::min(group * found.longest,
                           2 * found.longest + static_cast<int>(1.25 * (group - 1) * result)),
                  128, roomy_shape.result_slots);
    // The first table's memory also serves to sort the result.
    const int middle_slots = std::max(slots_for(1.25 * group * middle, 128, 512),
                                      result_slots * 4 / static_cast<int>(sizeof(T)));
    return TripleProduct({log2_group, middle_slots, result_slots},
                         static_cast<Index>(1.1 * result * rows) + 4096);
}

template <Scalar T>
std::optional<Csr<T>> TripleProduct<T>::multiply(const Csr<T>& R, const Csr<T>& A, const Csr<T>& P,
                                                 Index most_entries) {
    const Device& device = R.pattern->device();
    const Index rows = R.pattern->rows, groups = ceil_div(rows, Index{1} << shape_.log2_group);
    Array<TripleCounts> counts(device, 1);
    const Array<int> put_off(device, groups);
    MultiplyThree<T> pass = pass_for(R, A, P, counts);
    pass.put_off = put_off.data();
    pass.log2_put_off = shape_.log2_group;
    const auto run = [&] {
        // A few groups each make up for clearing the tables.
        run_three(device, pass, shape_, TripleRows::grouped,
                  groups > 1 << 16 ? groups / 4 : groups);
        run_three(device, pass, roomy_shape, TripleRows::put_off, 512);
    };
    if (pattern_) {
        Csr<T> C{pattern_, Values<T>(device, pattern_->entries())};
        pass.C = NarrowRows<T>::of(C);
        pass.room_for_entries = static_cast<int>(C.values.size());
        run();
        return C;
    }

    Array<int> columns(device, std::min(expected_entries_, most_entries));
    const Array<int> starts(device, rows);
    const Values<T> values(device, columns.size());
    Array<Index> lengths(device, rows + 1);
    pass.C = {nullptr, columns.data(), values.data()};
    pass.room_for_entries = static_cast<int>(columns.size());
    pass.lengths = lengths.data();
    pass.starts = starts.data();
    run();
    if (counts.read(0).failed > 0) return std::nullopt;
    const Index entries = counts_to_offsets(lengths);
    if (entries > most_entries || needs_wide_indices(entries)) return std::nullopt;
    Pattern pattern = Pattern::allocate(device, rows, P.pattern->cols, entries);
    for_each(device, rows + 1, CopyIndices{{lengths.data(), true}, pattern.offsets.pointer()});
    pattern_ = std::make_shared<const Pattern>(std::move(pattern));
    if (entries > columns.size()) return multiply(R, A, P, most_entries);
    const Team team = Team::for_entries(device, entries, rows, 4);
    const PatternView view = pattern_->view();
    for_each(device, team.threads(rows),
             MoveIntoPlace<int>{team, view, starts.data(), columns.data(),
                                static_cast<int*>(view.columns.data)});
    // This is where a set-up's memory peaks.
    columns = Array<int>(device);
    Csr<T> C{pattern_, Values<T>(device, entries)};
    for_each(device, team.threads(rows),
             MoveIntoPlace<Number<T>>{team, view, starts.data(), values.data(), C.values.data()});
    return C;
}

KRYLITH_INSTANTIATE_CLASS(TripleProduct);

}  // namespace krylith::detail
