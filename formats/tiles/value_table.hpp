#pragma once

#include "formats/sparse/rounding.hpp"

namespace krylith::detail {

/// Values of which few are distinct: each is stored once, and a byte stands for it.
template <Scalar T>
class ValueTable {
public:
    static constexpr int room = 256;

    /// Empty if too many are distinct.
    static std::optional<ValueTable> of(const Values<T>& values);
    /// Takes as many new values. False if they do not fit, which leaves the table useless.
    bool take(const Values<T>& values);
    ValueTable clone() const { return {distinct_.clone(), numbers_.clone(), count_}; }
    ValueTable<Single<T>> rounded() const {
        return {RoundedValues<T>::of(distinct_), numbers_.clone(), count_};
    }
    void round_into(ValueTable<Single<T>>& copy) const {
        RoundedValues<T>::write(distinct_, copy.distinct_);
        copy_within(numbers_.device(), copy.numbers_.data(), numbers_.data(), numbers_.bytes());
        copy.count_ = count_;
    }

    const kernels::Number<T>* distinct() const { return distinct_.data(); }
    const std::uint8_t* numbers() const { return numbers_.data(); }
    int count() const { return count_; }
    std::size_t bytes() const { return distinct_.bytes() + numbers_.bytes(); }

private:
    template <Scalar>
    friend class ValueTable;

    ValueTable(Values<T> distinct, kernels::Array<std::uint8_t> numbers, int count)
        : distinct_(std::move(distinct)), numbers_(std::move(numbers)), count_(count) {}

    Values<T> distinct_;
    kernels::Array<std::uint8_t> numbers_;
    int count_;
};

}  // namespace krylith::detail
