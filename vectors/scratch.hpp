#pragma once

#include <krylith/multivector.hpp>

namespace krylith::detail {

/// An operator's work vectors: `count` sets, each with room for the most columns prepared so far.
template <Scalar T>
class Scratch {
public:
    explicit Scratch(const Space& space, Index count = 1) : vectors_(space, 0), count_(count) {}
    Scratch(const Device& device, Index rows, Index count = 1)
        : Scratch(Space(device, rows), count) {}

    void reserve(Index columns) {
        if (columns <= columns_) return;
        vectors_ = MultiVector<T>(vectors_.space(), count_ * columns);
        columns_ = columns;
    }
    View<T> get(Index columns, Index set = 0) { return vectors_.columns(set * columns_, columns); }
    std::size_t bytes() const {
        return static_cast<std::size_t>(vectors_.pitch() * vectors_.cols()) * sizeof(T);
    }

private:
    MultiVector<T> vectors_;
    Index count_, columns_ = 0;
};

}  // namespace krylith::detail
