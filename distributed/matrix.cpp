#include <krylith/mpi.hpp>

#include "distributed/ranks.hpp"
#include "formats/system_matrix.hpp"

namespace krylith {
namespace detail {
namespace {

Space domain_for(Ranks& ranks, const Space& range, Index cols, std::optional<Index> own_cols) {
    const Alike figures[] = {{"cols", static_cast<double>(cols)},
                             {"whether own_cols is given", own_cols ? 1.0 : 0.0}};
    ranks.agree("mpi::Matrix", figures, [&] {
        if (cols < 0) refuse("mpi::Matrix: cols is ", cols, "; expected 0 or more");
    });
    if (!own_cols && cols == range.global_rows()) return range;
    const Index even = cols / ranks.size() + (ranks.rank() < cols % ranks.size() ? 1 : 0);
    Space domain = ranks.space(own_cols.value_or(even));
    if (domain.global_rows() != cols) {
        refuse("mpi::Matrix: the ranks' own_cols add up to ", domain.global_rows(), "; expected ",
               cols);
    }
    return domain;
}

}  // namespace

/// A distributed matrix that remembers the caller's communicator, and the order of the caller's
/// arrays.
template <Scalar T>
class CallersMatrix final : public DistributedMatrix<T> {
public:
    static std::shared_ptr<CallersMatrix> make(const mpi::Communicator& ranks, IndexInput own,
                                               std::span<const T> given,
                                               const mpi::MatrixOptions& options) {
        const Device& device = ranks.device();
        const Space range = ranks.space(own.rows);
        const Space domain = domain_for(*ranks.impl(), range, own.cols, options.own_cols);
        std::shared_ptr<CallersMatrix> matrix;
        ranks.together([&] {
            // A rank without rows need not give an offset.
            const std::vector<Index> no_rows{own.base};
            if (own.rows == 0 && given.empty() && own.outer.size() == 0) {
                own.form = IndexInput::Form::csr;
                own.outer = no_rows;
                own.memory = Memory::host;
            }
            Assembly assembly = assemble(device, own);
            Values<T> values = row_by_row(device, given, own.memory, assembly.order);
            auto entries = DistributedCsr<T>::from_global(
                {std::move(assembly.pattern), std::move(values)}, Overlap(range), domain);
            matrix = std::make_shared<CallersMatrix>(ranks, std::move(entries), options.format,
                                                     std::move(assembly.order));
        });
        return matrix;
    }
    CallersMatrix(mpi::Communicator ranks, DistributedCsr<T> entries, Format format,
                  InputOrder order)
        : DistributedMatrix<T>(
              std::move(entries),
              [&](Csr<T> block) { return make_in_format(std::move(block), format); }),
          ranks(std::move(ranks)) {
        (this->halo_size() == 0 ? storage_of(this->block()).input_order : order_) =
            std::move(order);
    }

    void set_values(std::span<const T> values, Memory memory) {
        const InputOrder& order =
            this->halo_size() == 0 ? storage_of(this->block()).input_order : order_;
        const Index expected = order.positions ? order.positions->size() : this->own_entries();
        // No rank's values change unless all are right.
        std::optional<Values<T>> arranged;
        ranks.together([&] {
            if (std::ssize(values) != expected)
                refuse("set_values: values has ", values.size(), " items; expected ", expected);
            if (ranks.size() > 1) arranged = row_by_row(this->device(), values, memory, order);
        });
        if (!arranged) return this->block().set_values(values, memory);
        ranks.together([&] { this->store_values(arranged->data()); });
    }

    const mpi::Communicator ranks;

private:
    static Values<T> row_by_row(const Device& device, std::span<const T> values, Memory memory,
                                const InputOrder& order) {
        Values<T> copy = Ordering<T>::fetch(device, values, memory);
        return order.positions ? Ordering<T>::arrange(device, order, copy.data()) : std::move(copy);
    }

    /// Where the block has all of the rank's entries, it keeps this itself.
    InputOrder order_;
};

}  // namespace detail

namespace mpi {

template <Scalar T>
Matrix<T>::Matrix(const Communicator& ranks, const CsrArrays<T>& own, const MatrixOptions& options)
    : Operator<T>(detail::CallersMatrix<T>::make(
          ranks,
          {detail::IndexInput::Form::csr, own.rows, own.cols, own.row_offsets, own.col_indices,
           std::ssize(own.values), own.base, own.memory},
          own.values, options)) {}

template <Scalar T>
Matrix<T> Matrix<T>::from_columns(const Communicator& ranks, const CscArrays<T>& own,
                                  const MatrixOptions& options) {
    return Matrix(detail::CallersMatrix<T>::make(
        ranks,
        {detail::IndexInput::Form::csc, own.rows, own.cols, own.col_offsets, own.row_indices,
         std::ssize(own.values), own.base, own.memory},
        own.values, options));
}

template <Scalar T>
detail::CallersMatrix<T>& Matrix<T>::storage() const {
    return detail::impl_as<detail::CallersMatrix<T>>(*this, "an mpi::Matrix");
}

template <Scalar T>
const Communicator& Matrix<T>::communicator() const {
    return storage().ranks;
}

template <Scalar T>
Index Matrix<T>::entries() const {
    return storage().entries();
}

template <Scalar T>
Index Matrix<T>::halo_size() const {
    return storage().halo_size();
}

template <Scalar T>
const krylith::Matrix<T>& Matrix<T>::block() const {
    return storage().block();
}

template <Scalar T>
MultiVector<T> Matrix<T>::diagonal() const {
    detail::require_square("diagonal", this->range(), this->domain());
    return detail::SystemMatrix<T>::of(*this).value().diagonal();
}

template <Scalar T>
void Matrix<T>::set_values(std::span<const T> values, Memory memory) const {
    storage().set_values(values, memory);
}

KRYLITH_INSTANTIATE_CLASS(Matrix);

}  // namespace mpi
}  // namespace krylith
