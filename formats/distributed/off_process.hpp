#pragma once

#include <krylith/operator.hpp>

#include "formats/distributed/distributed_csr.hpp"
#include "formats/relaxation.hpp"

namespace krylith::detail {

/// Where the entries in other ranks' columns lie among a rank's rows.
struct OffProcessPlaces {
    /// The rows that have any, and those entries' positions when all are counted row by row.
    kernels::Array<Index> rows, positions;
};

/// Passes between a rank's vectors and those few of their rows that other ranks have to do with.
/// `rows` lies on the device, and has an item for each row of `few`.
template <Scalar T>
class OffProcessPasses {
public:
    using In = const View<const T>&;
    /// few(i, :) = x(rows[i], :)
    static void pick(In x, const Index* rows, const View<T>& few);
    /// y(rows[i], :) += alpha few(i, :). No row is named twice.
    static void add(const Coefficient<T>& alpha, In few, const Index* rows, const View<T>& y);
    /// The same with alpha = 1. `dots` holds this rank's <w, y> before, and that of all ranks
    /// after.
    static void add_and_dot(In few, const Index* rows, const View<T>& y, In w, const View<T>& dots);
    /// Completes a relaxation whose product lacked `few`.
    static void relax(const Relaxation<T>& relaxation, In few, const Index* rows, const View<T>& y);

    /// Deals values that lie row by row, from the position `*first` on, out to block and
    /// off-process block.
    static void deal(const kernels::Number<T>* values, IndexPointer first,
                     const OffProcessPlaces& places, const Values<T>& block,
                     const Values<T>& off_process);
    /// The rows that the two make up, with the numbers of `columns`.
    static Csr<T> join(const Csr<T>& block, const Csr<T>& off_process,
                       const OffProcessPlaces& places, const Overlap& columns);
};

}  // namespace krylith::detail
