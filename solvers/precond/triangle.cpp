#include "solvers/precond/triangle.hpp"

#include <cstring>

#include "solvers/precond/entries.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// Levels count from 1, so 0 is one that is not known yet.
struct FindLevel {
    int *levels, *rows;

    KRYLITH_FUNCTION int start(Index /*row*/, Index /*j*/) const { return 0; }
    KRYLITH_FUNCTION bool take(int& highest, Index /*k*/, Index need, Index /*j*/) const {
        const int level = peek(levels[need]);
        highest = level > highest ? level : highest;
        return level != 0;
    }
    KRYLITH_FUNCTION void finish(int highest, Index row, Index /*j*/) const {
        post(levels[row], highest + 1);
        rows[row] = static_cast<int>(row);
    }
};

/// An element of y is its own flag: until it is known it has all bits set, a NaN that no result is
/// allowed to be. That spares two fences for each level.
template <class T>
struct Substitute {
    using Word = std::conditional_t<sizeof(Real<T>) == 4, std::uint32_t, std::uint64_t>;
    static constexpr int words = sizeof(T) / sizeof(Word);
    static constexpr Word unknown = ~Word{0};

    const Number<T>*values, *scaling;
    Elements<const T> b;
    Elements<T> y;

    KRYLITH_FUNCTION Word* words_of(Index i, Index j) const {
        return reinterpret_cast<Word*>(&y(i, j));
    }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        for (int w = 0; w < words; ++w) words_of(i, j)[w] = unknown;
    }

    KRYLITH_FUNCTION Number<T> start(Index i, Index j) const {
        return scaling != nullptr ? scaling[i] * b(i, j) : b(i, j);
    }
    KRYLITH_FUNCTION bool take(Number<T>& rest, Index k, Index need, Index j) const {
        const Number<T> entry = values[k];
        Word bits[words];
        for (int w = 0; w < words; ++w) bits[w] = peek(words_of(need, j)[w]);
        if (bits[0] == unknown || bits[words - 1] == unknown) return false;
        Number<T> known;
        memcpy(&known, bits, sizeof(known));
        rest -= entry * known;
        return true;
    }
    KRYLITH_FUNCTION void finish(Number<T> rest, Index i, Index j) const {
        Word bits[words];
        memcpy(bits, &rest, sizeof(rest));
        for (int w = 0; w < words; ++w)
            post(words_of(i, j)[w], bits[w] == unknown ? unknown - 1 : bits[w]);
    }
};

}  // namespace

Triangle::Triangle(const Pattern& whole, bool upper, bool with_order)
    : pattern_(strict_triangle(whole, upper)),
      upper_(upper),
      order_(whole.device()),
      tickets_(whole.device(), 1) {
    const Device& device = whole.device();
    if (!with_order || !device.is_cuda() || needs_wide_indices(whole.rows)) return;
    IndexArray levels(device, whole.rows), rows(device, whole.rows);
    clear(device, levels.data(), levels.bytes());
    for_each_in_order(device, precedence(), 1,
                      FindLevel{static_cast<int*>(levels.data()), static_cast<int*>(rows.data())});
    sort_by_key(levels, rows, whole.rows + 1);
    order_ = std::move(rows);
}

template <Scalar T>
void Triangle::substitute(const Number<T>* values, const Number<T>* scaling, const View<const T>& b,
                          const View<T>& y) const {
    const Substitute<T> task{values, scaling, b, y};
    if (y.device().is_cuda()) for_each(y.space(), y.cols(), task);
    for_each_in_order(y.device(), precedence(), y.cols(), task);
}

#define KRYLITH_INSTANTIATE(T)                                                                   \
    template void Triangle::substitute(const Number<T>*, const Number<T>*, const View<const T>&, \
                                       const View<T>&) const;
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
