#include "formats/tiles/value_table.hpp"

#include "device/total.hpp"
#include "formats/identical.hpp"
#include "formats/sparse/fingerprints.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// So many values are looked at first: enough to see that too many are distinct.
constexpr Index sampled_values = 4096;

template <class T>
struct ValueSearch {
    static constexpr int slots = 4 * ValueTable<T>::room;
    const Number<T>* values;
    Fingerprint* fingerprints;
    /// For each slot its place in the table, and after the last their count.
    int* places;
    Number<T>* distinct;

    KRYLITH_FUNCTION FingerprintSlot slot_of(Number<T> value) const {
        Fingerprinter hash;
        hash.add(value);
        return FingerprintSlot::claim(fingerprints, slots, hash.result());
    }
};

/// Counts the values that found no room.
template <class T>
struct ListValues : ValueSearch<T> {
    Index stretch;

    KRYLITH_FUNCTION Index operator()(Index k) const {
        const Number<T> value = this->values[k * stretch];
        const FingerprintSlot slot = this->slot_of(value);
        if (!slot.is_new) return Index{slot.number < 0};
        const int place = this->places[slot.number] = add_atomically(this->places[this->slots], 1);
        if (place >= ValueTable<T>::room) return 1;
        this->distinct[place] = value;
        return 0;
    }
};

/// Counts the values that only share a fingerprint with the one in the table.
template <class T>
struct NumberValues : ValueSearch<T> {
    std::uint8_t* numbers;

    KRYLITH_FUNCTION Index operator()(Index k) const {
        const int place = this->places[this->slot_of(this->values[k]).number];
        numbers[k] = static_cast<std::uint8_t>(place);
        return Index{!identical(this->distinct[place], this->values[k])};
    }
};

}  // namespace

template <Scalar T>
std::optional<ValueTable<T>> ValueTable<T>::of(const Values<T>& values) {
    ValueTable table(Values<T>(values.device(), room), Array<std::uint8_t>(values.device()), 0);
    table.distinct_.clear();
    if (!table.take(values)) return std::nullopt;
    return table;
}

template <Scalar T>
bool ValueTable<T>::take(const Values<T>& values) {
    constexpr int slots = ValueSearch<T>::slots;
    const Device& device = values.device();
    const Index size = values.size(), stretch = std::max<Index>(size / sampled_values, 1);
    Array<Fingerprint> fingerprints(device, slots);
    Array<int> places(device, slots + 1);
    fingerprints.clear();
    places.clear();
    const ValueSearch<T> search{values.data(), fingerprints.data(), places.data(),
                                distinct_.data()};
    if (total(device, size / stretch, ListValues<T>{search, stretch}) > 0 ||
        total(device, size, ListValues<T>{search, 1}) > 0)
        return false;
    if (numbers_.size() != size) numbers_ = Array<std::uint8_t>(device, size);
    count_ = places.read(slots);
    return total(device, size, NumberValues<T>{search, numbers_.data()}) == 0;
}

KRYLITH_INSTANTIATE_CLASS(ValueTable);

}  // namespace krylith::detail
