#pragma once

#include <krylith/formats/traffic.hpp>

#include "formats/analysis/analysis.hpp"
#include "formats/analysis/row_measures.hpp"
#include "formats/relaxation.hpp"
#include "formats/sparse/assemble.hpp"
#include "formats/sparse/block_pattern.hpp"
#include "vectors/residual.hpp"

namespace krylith::detail {

/// What a format adds to an operator. Values come and go row by row, in the order of its pattern.
template <Scalar T>
class MatrixImpl : public OperatorImpl<T>, public AccurateResiduals<T> {
public:
    using OperatorImpl<T>::OperatorImpl;
    explicit MatrixImpl(const Pattern& pattern)
        : OperatorImpl<T>(pattern.device(), pattern.rows, pattern.cols) {}

    virtual Format format() const = 0;
    /// What a matrix that is made of this one is built with.
    virtual Format asked_format() const { return format(); }
    virtual Index entries() const = 0;
    /// The lines of `describe()` that are particular to the format.
    virtual std::string details() const = 0;
    virtual std::size_t format_bytes() const = 0;
    virtual std::shared_ptr<const Pattern> pattern() const = 0;
    virtual Csr<T> csr() const = 0;
    /// `diagonal` comes filled with zeros.
    virtual void copy_diagonal(const View<T>& diagonal) const = 0;
    /// Every way to new values ends here or in `note_new_pattern`.
    void store_values(const kernels::Number<T>* values) {
        write_values(values);
        ++stamps.values;
    }
    virtual void assign(const Csr<T>& source) {
        const auto own = pattern();
        if (!first_different_row(*own, *source.pattern)) return store_values(source.values.data());
        store_values(Embedding<T>::values_on(*own, source).data());
    }
    /// A dense matrix then takes all its elements, column by column.
    virtual void forget_pattern() {}
    /// Takes over the source's pattern too, if the format can.
    virtual void replace(Csr<T>&& source) { assign(source); }

    /// Says that so many products follow that it should get ready for them now.
    virtual void expect_many_products() {}
    /// Whether it multiplies several columns faster if each row of them lies together.
    virtual bool favours_row_major() const { return false; }
    /// What a product reads of it.
    virtual std::size_t product_bytes(Op /*op*/) const { return stored_bytes(); }

    /// A matrix with the same entries, where the format can make one by copying its arrays.
    virtual std::shared_ptr<MatrixImpl> quick_copy() const { return nullptr; }
    /// The same in single precision.
    virtual std::shared_ptr<MatrixImpl<Single<T>>> rounded_copy() const { return nullptr; }
    /// Brings such a copy up to date, in place. False if the arrays of the two no longer match.
    virtual bool round_into(MatrixImpl<Single<T>>& /*copy*/) const { return false; }

    virtual void over_rows(const RowPass<T>& pass) const = 0;
    /// True if the storage itself shows it, given that so many diagonal entries are not zero.
    virtual bool is_known_hermitian(Index /*diagonal_entries*/) const { return false; }

    /// `relax` may be called, once products with that many columns are prepared.
    virtual bool fuses_relaxation() const { return false; }
    virtual void relax(const Relaxation<T>& /*relaxation*/, const View<const T>& /*x*/,
                       const View<T>& /*y*/) {}

    bool replayable() const final { return true; }
    std::string describe() const final {
        return text(to_string(format()), " matrix of ", entries(), " entries");
    }
    std::size_t stored_bytes() const final { return format_bytes() + input_order.bytes(); }
    void refresh() final {
        if (follow_sources) follow_sources();
    }

    InputOrder input_order;
    Stamps stamps;
    Analysis analysis;
    /// Brings a matrix that is derived from others up to date.
    std::function<void()> follow_sources;

protected:
    virtual void write_values(const kernels::Number<T>* values) = 0;
    void note_new_pattern() {
        ++stamps.pattern;
        ++stamps.values;
    }
};

template <Scalar T>
MatrixImpl<T>& storage_of(const Matrix<T>& A) {
    return impl_as<MatrixImpl<T>>(A, "a matrix");
}

template <Scalar T>
using MatrixPointer = std::shared_ptr<MatrixImpl<T>>;

// One for each format. A new one joins the switch in matrix.cpp.
template <Scalar T>
MatrixPointer<T> make_dense(Csr<T> csr);
template <Scalar T>
MatrixPointer<T> make_ell(Csr<T> csr);
template <Scalar T>
MatrixPointer<T> make_csr(Csr<T> csr);
template <Scalar T>
MatrixPointer<T> make_sliced(Csr<T> csr);
/// Slices, or stencils or tiles where those pay. Unless it is `forced`, only a large matrix on a
/// GPU gets the last two.
template <Scalar T>
MatrixPointer<T> make_automatic(Csr<T> csr, Format format = Format::automatic, bool forced = false);
/// For our own matrices with few rows: compressed rows as they are, with a `Team` for each. That
/// needs no conversion, and a GPU ends such a product sooner than one with a thread for each row.
template <Scalar T>
MatrixPointer<T> make_small_csr(Csr<T> csr);

template <Scalar T>
MatrixPointer<T> make_in_format(Csr<T> csr, Format format);
/// `make_automatic`, or for a small matrix on the host `make_small_csr`.
template <Scalar T>
MatrixPointer<T> make_for_many_products(Csr<T> csr);
/// Slices, or for a small matrix `make_small_csr`.
template <Scalar T>
MatrixPointer<T> make_for_own_use(Csr<T> csr);

/// A dense copy of a dense matrix that has no pattern, without the way through compressed rows.
/// Null for any other matrix.
template <Scalar T>
MatrixPointer<T> copy_if_plain_dense(const MatrixImpl<T>& source, Op op);

}  // namespace krylith::detail
