#include "device/total.hpp"
#include "formats/identical.hpp"
#include "formats/layout.hpp"
#include "formats/rowwise.hpp"
#include "formats/sparse/fingerprints.hpp"
#include "formats/sparse/rounding.hpp"
#include "formats/sparse/row_teams.hpp"
#include "formats/stencils/table.hpp"
#include "vectors/elementwise.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

constexpr int hash_slots = 4 * stencil_room, widest_stencil = 128;
/// So many rows are looked at first: enough to see that too many are distinct.
constexpr Index sampled_rows = 8192;

template <class T>
struct StencilSearch {
    PatternView pattern;
    const Number<T>* values;
    StencilTable<T> table;
    Fingerprint* fingerprints;
    /// For each slot its stencil, and after the last their count.
    int* numbers;

    /// Calls `visit(place in the table, distance, value)`, and returns the place after the last.
    template <class Visit>
    KRYLITH_FUNCTION int visit_stencil(Index row, int number, Visit visit) const {
        for (Index k = pattern.offsets[row], end = pattern.offsets[row + 1]; k < end;
             ++k, number += stencil_room)
            visit(number, static_cast<int>(pattern.columns[k] - row), values[k]);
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

/// Writes whichever of the two it has.
template <class T>
struct DecodeStencils : RowTeams<T> {
    StencilTable<T> table;
    bool writes_columns;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index row = this->team.row(thread);
        if (row >= this->A.rows) return;
        const Index first = this->A.offsets[row], length = this->A.offsets[row + 1] - first;
        for (int k = this->team.lane(thread); k < length; k += this->team.size) {
            const int place = k * stencil_room + table.of_row[row];
            if (writes_columns) this->A.columns.set(first + k, row + table.distances[place]);
            if (this->A.values != nullptr) this->A.values[first + k] = table.values[place];
        }
    }
};

template <class T>
struct ResidualOfStencil {
    StencilTable<T> table;
    Residual<T> residual;

    KRYLITH_FUNCTION bool begin(Index j) const { return residual.wants(j); }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        RowSum<T> sum{};
        table.visit(
            i, [&](Index column, Number<T> value) { residual.subtract(sum, value, i, column, j); });
        residual.finish(i, j, sum);
    }
};

/// The part of a pattern that the table does not hold.
struct StencilShape {
    Index rows, cols, entries, longest_row;
    IndexArray offsets;

    Pattern without_columns() const {
        return {rows, cols, offsets.clone(), IndexArray(offsets.device(), entries, offsets.wide()),
                longest_row};
    }
};

template <Scalar T>
class Stencils final : public Layout<T> {
public:
    Stencils(const Device& device, Index rows, Index longest_row)
        : batch_(batch_for(static_cast<int>(longest_row))),
          width_(static_cast<int>(ceil_div(longest_row, batch_)) * batch_),
          distances_(device, Index{width_} * stencil_room),
          values_(device, distances_.size()),
          of_row_(device, rows),
          examples_(device, stencil_room) {
        examples_.clear();
        distances_.clear();
        values_.clear();
    }

    /// False if the rows do not fit.
    bool search(const Pattern& pattern, const Number<T>* values) {
        const Index rows = pattern.rows, stretch = std::max<Index>(rows / sampled_rows, 1);
        Array<Fingerprint> fingerprints(device(), hash_slots);
        Array<int> numbers(device(), hash_slots + 1);
        fingerprints.clear();
        numbers.clear();
        const StencilSearch<T> state{pattern.view(), values, table(), fingerprints.data(),
                                     numbers.data()};
        if (total(device(), rows / stretch, ListStencils<T>{state, stretch}) > 0 ||
            total(device(), rows, ListStencils<T>{state, 1}) > 0 ||
            total(device(), rows, ConfirmStencils<T>{state}) > 0)
            return false;
        count_ = numbers.read(hash_slots);
        // Lanes that all read other stencils would be slower than the slices.
        if (3 * total(device(), rows, CountChanges{of_row_.data()}) >= rows) return false;
        shape_ = std::make_shared<const StencilShape>(StencilShape{
            rows, pattern.cols, pattern.entries(), pattern.longest_row(), pattern.offsets.clone()});
        return true;
    }

    void multiply(const Operands<T>& operands) const override {
        multiply_by_stencils(space(), table(), batch_, operands);
    }
    bool fuses_dot(const Operands<T>& operands) const override {
        return operands.is_plain_column();
    }
    void accurate_residual(const Residual<T>& residual) const override {
        for_each_across(device(), shape_->rows, residual.columns,
                        ResidualOfStencil<T>{table(), residual});
    }
    void over_rows(const RowPass<T>& pass) const override {
        over_listed_rows<T>(space(), table(), pass);
    }
    void copy_diagonal(const View<T>& diagonal) const override {
        for_each(device(), diagonal.rows(), DiagonalOfRows<T, StencilTable<T>>{table(), diagonal});
    }

    Pattern pattern() const override {
        Pattern pattern = shape_->without_columns();
        decode(pattern, true, nullptr);
        return pattern;
    }
    Csr<T> csr(std::shared_ptr<const Pattern> known) const override {
        Csr<T> decoded{known ? known : std::make_shared<const Pattern>(shape_->without_columns()),
                       Values<T>(device(), shape_->entries)};
        decode(*decoded.pattern, !known, decoded.values.data());
        return decoded;
    }
    Stored store(const Number<T>* values) override {
        // Rows that were equal mostly stay so, and checking that is cheaper than a search.
        const GivenRows<T> given{table(), shape_->offsets.pointer(), values};
        for_each(device(), count_, CopyExample<T>{given});
        if (total(device(), shape_->rows, CountStrays<T>{given}) == 0) return Stored::in_place;
        Stencils found(device(), shape_->rows, shape_->longest_row);
        if (!found.search(pattern(), values)) return Stored::unfit;
        found.copy_into(*this);
        return Stored::in_place;
    }
    LayoutPointer<T> clone() const override { return copy_as<T>(); }
    LayoutPointer<Single<T>> rounded() const override { return copy_as<Single<T>>(); }
    void round_into(Layout<Single<T>>& copy) const override {
        copy_into(dynamic_cast<Stencils<Single<T>>&>(copy));
    }

    std::size_t bytes() const override {
        return distances_.bytes() + values_.bytes() + of_row_.bytes() + examples_.bytes() +
               shape_->offsets.bytes();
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

    const Device& device() const { return of_row_.device(); }
    Space space() const { return {device(), of_row_.size()}; }
    StencilTable<T> table() const {
        return {width_, distances_.data(), values_.data(), of_row_.data(), examples_.data()};
    }
    void decode(const Pattern& pattern, bool writes_columns, Number<T>* values) const {
        const auto teams = RowTeams<T>::of(pattern, RowWork::writing, values);
        for_each(device(), teams.threads(), DecodeStencils<T>{teams, table(), writes_columns});
    }
    template <Scalar S>
    LayoutPointer<S> copy_as() const {
        auto copy = std::make_unique<Stencils<S>>(device(), shape_->rows, shape_->longest_row);
        copy_into(*copy);
        return copy;
    }
    template <Scalar S>
    void copy_into(Stencils<S>& to) const {
        const auto take = [&](const auto& target, const auto& source) {
            copy_within(device(), target.data(), source.data(), source.bytes());
        };
        to.shape_ = shape_;
        to.count_ = count_;
        take(to.distances_, distances_);
        take(to.of_row_, of_row_);
        take(to.examples_, examples_);
        if constexpr (std::same_as<S, T>) {
            take(to.values_, values_);
        } else {
            RoundedValues<T>::write(values_, to.values_);
        }
    }

    int batch_, width_, count_ = 0;
    Array<int> distances_;
    Values<T> values_;
    Array<std::uint16_t> of_row_;
    Array<int> examples_;
    std::shared_ptr<const StencilShape> shape_;
};

}  // namespace

template <Scalar T>
LayoutPointer<T> make_stencils(const Pattern& pattern, const Number<T>* values) {
    const Index width = pattern.longest_row();
    // Distances count in 32 bits, and every row takes as long as the widest.
    if (std::max(pattern.rows, pattern.cols) >= 1 << 30 || width > widest_stencil ||
        width * pattern.rows > 2 * pattern.entries())
        return nullptr;
    auto table = std::make_unique<Stencils<T>>(pattern.device(), pattern.rows, width);
    return table->search(pattern, values) ? std::move(table) : nullptr;
}

#define KRYLITH_INSTANTIATE(T) \
    template LayoutPointer<T> make_stencils<T>(const Pattern&, const Number<T>*);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
