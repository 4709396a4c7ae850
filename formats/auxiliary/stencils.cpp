// A stencil is a row's values with their distances from the diagonal. Where few are distinct, each
// is stored once in a table, and a row keeps only the number of its own.

#include "device/total.hpp"
#include "formats/auxiliary/format.hpp"
#include "formats/sparse/fingerprints.hpp"
#include "formats/sparse/rounding.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

constexpr int stencil_room = 2048, hash_slots = 4 * stencil_room;
constexpr int widest_stencil = 128, rows_ahead = 1 << 18;
/// The distance of a place in the table that a short stencil leaves empty.
constexpr int no_entry = INT32_MIN;
/// So many rows are looked at first: enough to see that too many are distinct.
constexpr Index sampled_rows = 8192;

/// Entry k of all stencils lies together, so that lanes with different ones read few lines.
template <class T>
struct StencilTable {
    int width;
    int* distances;
    Number<T>* values;
    std::uint16_t* of_row;
    /// For each stencil, one row that has it.
    int* examples;
};

template <class T>
struct StencilSearch {
    SlicedView index;
    const Number<T>* stored;
    StencilTable<T> table;
    Fingerprint* fingerprints;
    /// For each slot its stencil, and after the last their count.
    int* numbers;

    /// Calls `visit(place in the table, distance, value)`, and returns the place after the last.
    template <class Visit>
    KRYLITH_FUNCTION int visit_stencil(Index row, int number, Visit visit) const {
        index.visit_row(row, [&](Index column, Index position, bool mirrored) {
            visit(number, static_cast<int>(column - row),
                  conj_if(mirrored && index.slices[row / warp_lanes].conjugate, stored[position]));
            number += stencil_room;
        });
        return number;
    }
    KRYLITH_FUNCTION int table_size() const { return table.width * stencil_room; }
};

/// Gives each row the slot of its fingerprint. Counts the rows that found no room.
template <class T>
struct ListStencils : StencilSearch<T> {
    /// A sample takes one row of each stretch of this length.
    Index stretch;

    KRYLITH_FUNCTION Fingerprint fingerprint(Index row) const {
        Fingerprinter hash;
        this->visit_stencil(row, 0, [&](int /*place*/, int distance, Number<T> value) {
            hash.add(distance);
            hash.add(value);
        });
        return hash.result();
    }
    KRYLITH_FUNCTION bool add_stencil(Index row, int slot) const {
        const int number = this->numbers[slot] = add_atomically(this->numbers[hash_slots], 1);
        if (number >= stencil_room) return false;
        this->table.examples[number] = static_cast<int>(row);
        const auto write = [&](int place, int distance, Number<T> value) {
            this->table.distances[place] = distance;
            this->table.values[place] = value;
        };
        for (int place = this->visit_stencil(row, number, write); place < this->table_size();
             place += stencil_room)
            write(place, no_entry, 0);
        return true;
    }
    KRYLITH_FUNCTION Index operator()(Index k) const {
        const Index row = stretch == 1 ? k : k * stretch + (scramble(k) >> 1) % stretch;
        const auto slot = FingerprintSlot::claim(this->fingerprints, hash_slots, fingerprint(row));
        if (slot.number < 0) return 1;
        this->table.of_row[row] = static_cast<std::uint16_t>(slot.number);
        return Index{slot.is_new && !add_stencil(row, slot.number)};
    }
};

/// Turns each row's slot into its stencil's number. Counts the rows that differ from that stencil
/// in any bit, since two may share a fingerprint.
template <class T>
struct ConfirmStencils : StencilSearch<T> {
    KRYLITH_FUNCTION Index operator()(Index row) const {
        const StencilTable<T>& table = this->table;
        const int number = this->numbers[table.of_row[row]];
        table.of_row[row] = static_cast<std::uint16_t>(number);
        bool same = true;
        const int end =
            this->visit_stencil(row, number, [&](int place, int distance, Number<T> value) {
                same &= table.distances[place] == distance && identical(table.values[place], value);
            });
        return Index{!same || (end < this->table_size() && table.distances[end] != no_entry)};
    }
};

template <class T>
struct GivenRows {
    StencilTable<T> table;
    IndexPointer offsets;
    const Number<T>* values;

    /// Calls `visit(the table's value, the given one)` along a row.
    template <class Visit>
    KRYLITH_FUNCTION void visit_pairs(Index row, Visit visit) const {
        Number<T>* tabled = table.values + table.of_row[row];
        for (Index k = offsets[row], end = offsets[row + 1]; k < end; ++k, tabled += stencil_room)
            visit(*tabled, values[k]);
    }
};

template <class T>
struct CopyExample : GivenRows<T> {
    KRYLITH_FUNCTION void operator()(Index stencil) const {
        this->visit_pairs(this->table.examples[stencil],
                          [](Number<T>& tabled, Number<T> given) { tabled = given; });
    }
};

template <class T>
struct CountStrays : GivenRows<T> {
    KRYLITH_FUNCTION Index operator()(Index row) const {
        bool same = true;
        this->visit_pairs(
            row, [&](Number<T> tabled, Number<T> given) { same &= identical(tabled, given); });
        return Index{!same};
    }
};

/// Counts the rows whose stencil none of the few before them has, as a node's unknowns would.
struct CountChanges {
    const std::uint16_t* of_row;

    KRYLITH_FUNCTION Index operator()(Index row) const {
        for (Index back = 1; back <= 6 && back <= row; ++back) {
            if (of_row[row - back] == of_row[row]) return 0;
        }
        return 1;
    }
};

/// A thread takes a row, and has the loads of `Batch` entries under way together.
template <class T, int Batch, Ending End>
struct MultiplyByStencils : ProductPass<T> {
    StencilTable<T> table;
    int rows;

    KRYLITH_FUNCTION Wide<T> operator()(Index thread, Index /*column*/) const {
        using N = Number<T>;
        const Operands<T>& operands = this->operands;
        const auto row = static_cast<int>(thread);
        const std::uint16_t* own = advanced(table.of_row, row);
        const int number = *own;
        // All else of a row waits for its number, so that is fetched long before.
        if (row < rows - rows_ahead) prefetch(own + rows_ahead);
        if constexpr (End == Ending::relax) {
            prefetch(advanced(operands.relaxation.b.data, row));
            if (operands.relaxation.d != nullptr) prefetch(advanced(operands.relaxation.d, row));
            if (operands.relaxation.beta != 0) prefetch(advanced(operands.y.data, row));
        }
        const N *x = advanced(operands.x.data, row), *values = advanced(table.values, number);
        const int* distances = advanced(table.distances, number);
        N sum = 0;
        KRYLITH_KEEP_LOOP
        for (int left = table.width; left > 0;
             left -= Batch, distances += Batch * stencil_room, values += Batch * stencil_room) {
            int own_distances[Batch];
            N factors[Batch];
            for (int b = 0; b < Batch; ++b) own_distances[b] = distances[b * stencil_room];
            for (int b = 0; b < Batch; ++b) {
                const N* factor = advanced(x, own_distances[b]);
                factors[b] = own_distances[b] != no_entry ? *factor : N(0);
            }
            for (int b = 0; b < Batch; ++b)
                sum += conj_if(operands.conjugate, values[b * stencil_room]) * factors[b];
        }
        Wide<T> dot = 0;
        operands.y.data[row] = operands.template result<End>(row, sum, *x, dot);
        return dot;
    }
};

/// A table's width is a multiple of one of these.
int batch_for(int width) {
    return width <= 5 ? 5 : width <= 7 || (width + 6) / 7 * 7 < (width + 8) / 9 * 9 ? 7 : 9;
}

template <Scalar T>
class Stencils final : public AuxiliaryFormat<T> {
public:
    Stencils(const Device& device, Index rows, int width)
        : batch_(batch_for(width)),
          width_(static_cast<int>(ceil_div(width, batch_)) * batch_),
          distances_(device, Index{width_} * stencil_room),
          values_(device, distances_.size()),
          of_row_(device, rows),
          examples_(device, stencil_room) {
        examples_.clear();
        distances_.clear();
        values_.clear();
    }

    void multiply(const Operands<T>& operands) const override {
        batch_ == 5 ? run<5>(operands) : batch_ == 7 ? run<7>(operands) : run<9>(operands);
    }
    Followed follow(const SlicedStorage<T>& slices, IndexPointer offsets,
                    const Number<T>* values) override {
        // Rows that were equal mostly stay so, and checking that is cheaper than a search.
        const GivenRows<T> given{table(), offsets, values};
        for_each(of_row_.device(), count_, CopyExample<T>{given});
        const bool holds = total(of_row_.device(), of_row_.size(), CountStrays<T>{given}) == 0;
        return holds || search(slices) ? Followed::kept : Followed::lost;
    }
    /// False if the slices' rows do not fit.
    bool search(const SlicedStorage<T>& slices) {
        const Device& device = of_row_.device();
        const Index rows = of_row_.size(), stretch = std::max<Index>(rows / sampled_rows, 1);
        Array<Fingerprint> fingerprints(device, hash_slots);
        Array<int> numbers(device, hash_slots + 1);
        fingerprints.clear();
        numbers.clear();
        const StencilSearch<T> state{slices.index.view(), slices.values.data(), table(),
                                     fingerprints.data(), numbers.data()};
        if (total(device, rows / stretch, ListStencils<T>{state, stretch}) > 0 ||
            total(device, rows, ListStencils<T>{state, 1}) > 0 ||
            total(device, rows, ConfirmStencils<T>{state}) > 0)
            return false;
        count_ = numbers.read(hash_slots);
        // Lanes that all read other stencils would be slower than the slices.
        return 3 * total(device, rows, CountChanges{of_row_.data()}) < rows;
    }
    std::unique_ptr<AuxiliaryFormat<T>> clone() const override {
        return std::unique_ptr<AuxiliaryFormat<T>>(new Stencils(*this));
    }
    std::unique_ptr<AuxiliaryFormat<Single<T>>> rounded() const override {
        auto copy = std::make_unique<Stencils<Single<T>>>(of_row_.device(), of_row_.size(), width_);
        round_into(*copy);
        return copy;
    }
    void round_into(AuxiliaryFormat<Single<T>>& copy) const override {
        auto& to = dynamic_cast<Stencils<Single<T>>&>(copy);
        const auto take = [](const auto& target, const auto& source) {
            copy_within(source.device(), target.data(), source.data(), source.bytes());
        };
        to.count_ = count_;
        take(to.distances_, distances_);
        take(to.of_row_, of_row_);
        take(to.examples_, examples_);
        RoundedValues<T>::write(values_, to.values_);
    }

    std::size_t bytes() const override {
        return distances_.bytes() + values_.bytes() + of_row_.bytes() + examples_.bytes();
    }
    std::size_t product_bytes() const override {
        return of_row_.bytes() + count_ * (width_ * (sizeof(int) + sizeof(T)));
    }
    std::string details() const override {
        return text("  stencils: only ", count_,
                    " rows are distinct, so 2 bytes a row name them\n");
    }

private:
    template <Scalar>
    friend class Stencils;

    Stencils(const Stencils& other)
        : batch_(other.batch_),
          width_(other.width_),
          count_(other.count_),
          distances_(other.distances_.clone()),
          values_(other.values_.clone()),
          of_row_(other.of_row_.clone()),
          examples_(other.examples_.clone()) {}

    template <int Batch>
    void run(const Operands<T>& operands) const {
        const Space space(of_row_.device(), of_row_.size());
        const auto rows = static_cast<int>(space.rows());
        if (operands.ending() == Ending::dot) {
            reduce(space, 1, MultiplyByStencils<T, Batch, Ending::dot>{{operands}, table(), rows});
        } else if (operands.ending() == Ending::relax) {
            for_each(space, 1,
                     MultiplyByStencils<T, Batch, Ending::relax>{{operands}, table(), rows});
        } else {
            for_each(space, 1,
                     MultiplyByStencils<T, Batch, Ending::blend>{{operands}, table(), rows});
        }
    }
    StencilTable<T> table() const {
        return {width_, distances_.data(), values_.data(), of_row_.data(), examples_.data()};
    }

    int batch_, width_, count_ = 0;
    Array<int> distances_;
    Values<T> values_;
    Array<std::uint16_t> of_row_;
    Array<int> examples_;
};

}  // namespace

template <Scalar T>
auto AuxiliaryFormats<T>::stencils(const SlicedStorage<T>& slices, Index width) -> Pointer {
    const SlicedIndex& index = slices.index;
    if (index.pieces.size() > 0 || index.is_scattered() ||
        std::max(index.rows, index.cols) > max_distance)
        return nullptr;
    // Every row takes as long as the widest.
    if (width > widest_stencil || width * index.rows > 2 * index.entries) return nullptr;
    auto table = std::make_unique<Stencils<T>>(index.device(), index.rows, static_cast<int>(width));
    return table->search(slices) ? std::move(table) : nullptr;
}

#define KRYLITH_INSTANTIATE(T)                                                                   \
    template AuxiliaryFormats<T>::Pointer AuxiliaryFormats<T>::stencils(const SlicedStorage<T>&, \
                                                                        Index);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
