#pragma once

#include <krylith/kernels/array.hpp>
#include <krylith/kernels/passes.hpp>

#include "device/mailbox.hpp"

namespace krylith::detail {

template <class Term>
struct Total {
    using Sum = std::invoke_result_t<const Term&, Index>;
    Term term;
    Sum* result;

    KRYLITH_FUNCTION Sum operator()(Index i, Index /*column*/) const { return term(i); }
    KRYLITH_FUNCTION void finish(Index /*column*/, const Sum& sum) const { *result = sum; }
};

/// The sum of `term(i)` over the rows, on the host. For set-up code: it waits.
template <class Term>
auto total(const Space& space, const Term& term) {
    const Mailbox<typename Total<Term>::Sum> result(space.device());
    kernels::reduce(space, 1, Total<Term>{term, result.address()});
    return result.read();
}

template <class Term>
auto total(const Device& device, Index count, const Term& term) {
    return total(Space(device, count), term);
}

template <class Sum, class Item>
struct ReadItem {
    const Item* items;
    KRYLITH_FUNCTION Sum operator()(Index i) const { return Sum{items[i]}; }
};

template <class Sum, class Item>
Sum total_of(const kernels::Array<Item>& items) {
    return total(items.device(), items.size(), ReadItem<Sum, Item>{items.data()});
}

/// The lowest position that any term reports, as a sum.
struct FirstFound {
    Index position_plus_one;

    KRYLITH_FUNCTION static FirstFound at(Index position, bool found) {
        return {found ? position + 1 : 0};
    }
    KRYLITH_FUNCTION bool found() const { return position_plus_one != 0; }
    KRYLITH_FUNCTION Index position() const { return position_plus_one - 1; }
    KRYLITH_FUNCTION void operator+=(const FirstFound& other) {
        if (other.found() && (!found() || other.position() < position())) *this = other;
    }
};

}  // namespace krylith::detail
