#include <krylith/formats.hpp>

#include <krylith/algebra.hpp>
#include <krylith/kernels.hpp>

#include "device/backend.hpp"
#include "formats/dense/products.hpp"
#include "formats/rowwise.hpp"
#include "vectors/blend.hpp"

namespace krylith {
namespace detail {

using namespace kernels;

namespace {

/// Lists a row's nonzero elements.
template <class T>
struct DenseRows {
    Elements<const T> elements;
    Index cols;

    template <class Visit>
    KRYLITH_FUNCTION void visit(Index row, Visit visit) const {
        for (Index col = 0; col < cols; ++col) {
            if (!(elements(row, col) == Number<T>(0))) visit(col, elements(row, col));
        }
    }
};

template <class T>
struct ReadEntries {
    Elements<const T> a;
    PatternView pattern;
    Number<T>* values;
    KRYLITH_FUNCTION void operator()(Index k) const {
        values[k] = a(pattern.row_of(k), pattern.columns[k]);
    }
};

template <class T>
struct WriteEntries {
    const Number<T>* values;
    PatternView pattern;
    Elements<T> a;
    KRYLITH_FUNCTION void operator()(Index k) const {
        a(pattern.row_of(k), pattern.columns[k]) = values[k];
    }
};

/// A warp takes 32 rows of one column of r, and so reads the matrix down its columns.
template <class T>
struct DenseResidual {
    Elements<const T> a;
    Index rows, cols;
    Residual<T> residual;

    KRYLITH_FUNCTION void operator()(Index warp) const {
        const Index j = warp % residual.columns, first = warp / residual.columns * warp_lanes;
        if (!residual.wants(j)) return;
        PerLane<RowSum<T>> sums;
        for (Index column = 0; column < cols; ++column) {
            each_lane([&](int lane) {
                if (first + lane < rows)
                    residual.subtract(sums[lane], a(first + lane, column), first + lane, column, j);
            });
        }
        each_lane([&](int lane) {
            if (first + lane < rows) residual.finish(first + lane, j, sums[lane]);
        });
    }
};

template <Scalar T>
class DenseImpl final : public VendorMatrix<T> {
public:
    explicit DenseImpl(MultiVector<T> elements)
        : VendorMatrix<T>(elements.device(), elements.rows(), elements.cols()),
          elements_(std::move(elements)) {
        keep_pattern(nullptr);
    }
    explicit DenseImpl(const Csr<T>& csr)
        : DenseImpl(MultiVector<T>(csr.pattern->device(), csr.pattern->rows, csr.pattern->cols)) {
        keep_pattern(csr.pattern);
        write_entries(*pattern_, csr.values.data());
    }

    const MultiVector<T>& elements() const { return elements_; }
    bool has_pattern() const { return pattern_ != nullptr; }
    View<T> writable() {
        keep_pattern(nullptr);
        return elements_;
    }
    void write(const T* host, Index ld) {
        krylith::upload(host, ld, elements_);
        writable();
    }

    Format format() const override { return Format::dense; }
    Index entries() const override {
        return pattern_ ? pattern_->entries() : elements_.rows() * elements_.cols();
    }
    std::string details() const override {
        return text(pattern_ ? "  asked for by name" : "  the input is dense", "; pitch ",
                    elements_.pitch(), "\n");
    }
    std::size_t format_bytes() const override {
        return static_cast<std::size_t>(elements_.pitch() * elements_.cols()) * sizeof(T) +
               (pattern_ ? pattern_->bytes() : 0);
    }

    std::shared_ptr<const Pattern> pattern() const override {
        if (pattern_) return pattern_;
        const Index rows = elements_.rows(), cols = elements_.cols();
        return pattern_of_rows(this->device(), rows, cols, DenseRows<T>{elements_, cols});
    }
    Csr<T> csr() const override {
        const auto entries = pattern();
        Values<T> values(this->device(), entries->entries());
        for_each(this->device(), values.size(),
                 ReadEntries<T>{elements_, entries->view(), values.data()});
        return {entries, std::move(values)};
    }
    void over_rows(const RowPass<T>& pass) const override {
        over_listed_rows<T>(this->range(), DenseRows<T>{elements_, elements_.cols()}, pass);
    }
    void copy_diagonal(const View<T>& diagonal) const override {
        copy({Unchecked{}, this->device(), elements_.data(), diagonal.rows(), 1,
              elements_.pitch() + 1, 0},
             diagonal);
    }
    /// Without a pattern, the values are all the elements, column by column.
    void write_values(const Number<T>* values) override {
        if (pattern_) return write_entries(*pattern_, values);
        copy({this->device(), reinterpret_cast<const T*>(values), elements_.rows(),
              elements_.cols()},
             elements_);
    }
    void assign(const Csr<T>& source) override {
        if (pattern_) return MatrixImpl<T>::assign(source);
        fill(elements_, 0);
        write_entries(*source.pattern, source.values.data());
        this->note_new_pattern();
    }
    void forget_pattern() override { writable(); }
    void replace(Csr<T>&& source) override {
        writable();
        assign(source);
        keep_pattern(source.pattern);
    }
    bool has_residual(Op /*op*/) const override { return true; }
    void accurate_residual(const Residual<T>& residual) override {
        const View<const T> own = elements_, a = residual.op == Op::none ? own : own.transposed();
        for_each_warp(this->device(), ceil_div(a.rows(), warp_lanes) * residual.columns,
                      DenseResidual<T>{a, a.rows(), a.cols(), residual});
    }

private:
    /// Without one, the caller may hold a view of the elements.
    void keep_pattern(std::shared_ptr<const Pattern> pattern) {
        pattern_ = std::move(pattern);
        this->input_order = {};
        this->stamps.hides_pattern = this->stamps.hides_values = pattern_ == nullptr;
        this->note_new_pattern();
    }
    void write_entries(const Pattern& pattern, const Number<T>* values) {
        for_each(this->device(), pattern.entries(),
                 WriteEntries<T>{values, pattern.view(), elements_});
    }

    void multiply_without_vendor(const Product<T>& product) override {
        multiply_dense_on_host<T>(elements_, product);
    }
    void prepare_vendor(Op /*op*/, Index /*columns*/) override {
        if constexpr (built_with_cuda) start_cublas(this->device());
    }
    void multiply_by_vendor(const VendorProduct& product) override {
        if constexpr (built_with_cuda) {
            multiply_by_cublas(this->device(), elements_.view().footprint(), product);
        }
    }

    MultiVector<T> elements_;
    /// Of the sparse input that the matrix was made from, if any.
    std::shared_ptr<const Pattern> pattern_;
};

template <Scalar T>
DenseImpl<T>& dense_storage(const Matrix<T>& A) {
    return impl_as<DenseImpl<T>>(A, "a dense matrix");
}

}  // namespace

template <Scalar T>
MatrixPointer<T> make_dense(Csr<T> csr) {
    return std::make_shared<DenseImpl<T>>(csr);
}

template <Scalar T>
MatrixPointer<T> copy_if_plain_dense(const MatrixImpl<T>& source, Op op) {
    const auto* dense = dynamic_cast<const DenseImpl<T>*>(&source);
    if (dense == nullptr || dense->has_pattern()) return nullptr;
    const View<const T> view = dense->elements();
    MultiVector<T> elements = clone(op == Op::none ? view : view.transposed());
    if (op == Op::adjoint) Blending<T>::conjugate(elements);
    return std::make_shared<DenseImpl<T>>(std::move(elements));
}

#define KRYLITH_INSTANTIATE(T)                    \
    template MatrixPointer<T> make_dense(Csr<T>); \
    template MatrixPointer<T> copy_if_plain_dense(const MatrixImpl<T>&, Op);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace detail

using detail::dense_storage;
using detail::DenseImpl;

template <Scalar T>
DenseMatrix<T>::DenseMatrix(const Device& device, Index rows, Index cols)
    : DenseMatrix(MultiVector<T>(device, rows, cols)) {}

template <Scalar T>
DenseMatrix<T>::DenseMatrix(MultiVector<T>&& elements)
    : Matrix<T>(std::make_shared<DenseImpl<T>>(std::move(elements))) {}

template <Scalar T>
Index DenseMatrix<T>::pitch() const {
    return dense_storage(*this).elements().pitch();
}

template <Scalar T>
View<const T> DenseMatrix<T>::view() const {
    return dense_storage(*this).elements();
}

template <Scalar T>
View<T> DenseMatrix<T>::writable_view() const {
    return dense_storage(*this).writable();
}

template <Scalar T>
void DenseMatrix<T>::write(const T* host, Index ld) const {
    dense_storage(*this).write(host, ld);
}

template <Scalar T>
void DenseMatrix<T>::read(T* host, Index ld) const {
    download(view(), host, ld);
}

KRYLITH_INSTANTIATE_CLASS(DenseMatrix);

}  // namespace krylith
