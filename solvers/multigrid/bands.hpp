#pragma once

#include "formats/matrix_impl.hpp"

namespace krylith::detail {

/// Some consecutive rows. A refresh runs beside the levels that it refreshes, so it reads a large
/// finest level a band at a time.
struct Band {
    static constexpr Index per_matrix = 24;

    Index first, count;

    static Band of(Index rows, Index number, Index bands = per_matrix) {
        const Index first = rows * number / bands;
        return {first, rows * (number + 1) / bands - first};
    }
};

/// Collects the values of a matrix from its bands, which come in order.
template <Scalar T>
class BandCollector {
public:
    explicit BandCollector(const Values<T>& whole) : next_(whole.data()) {}

    void add(const Csr<T>& band) {
        copy_within(band.pattern->device(), next_, band.values.data(), band.values.bytes());
        next_ += band.values.size();
    }

private:
    kernels::Number<T>* next_;
};

}  // namespace krylith::detail
