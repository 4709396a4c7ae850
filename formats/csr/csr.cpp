#include <krylith/formats.hpp>

#include <algorithm>

#include "device/backend.hpp"
#include "formats/csr/team_product.hpp"
#include "formats/rowwise.hpp"
#include "formats/sparse/rounding.hpp"
#include "formats/vendor/cusparse_plans.hpp"

namespace krylith {
namespace detail {

using namespace kernels;

namespace {

template <class T>
struct CsrRows {
    PatternView pattern;
    const Number<T>* values;

    template <class Visit>
    KRYLITH_FUNCTION void visit(Index row, Visit visit) const {
        const Index end = pattern.offsets[row + 1];
        for (Index k = pattern.offsets[row]; k < end; ++k) visit(pattern.columns[k], values[k]);
    }
};

template <class T>
struct CsrDiagonal {
    CsrRows<T> rows;
    Elements<T> diagonal;

    KRYLITH_FUNCTION void operator()(Index i) const {
        const Index k = rows.pattern.find(i, i);
        if (k >= 0) diagonal(i) = rows.values[k];
    }
};

/// A warp takes 32 rows: the short ones a lane each, and then the long ones together.
template <class T>
struct CsrResidual {
    CsrRows<T> rows;
    Residual<T> residual;

    KRYLITH_FUNCTION void operator()(Index warp) const {
        for (Index j = 0; j < residual.columns; ++j) {
            if (residual.wants(j)) take_rows(warp * warp_lanes, j);
        }
    }
    KRYLITH_FUNCTION void take_rows(Index first, Index j) const {
        const PatternView& pattern = rows.pattern;
        const std::uint32_t long_rows = lanes_where([&](int lane) {
            return first + lane < pattern.rows && pattern.length(first + lane) > 2 * warp_lanes;
        });
        each_lane([&](int lane) {
            if (first + lane >= pattern.rows || has_lane(long_rows, lane)) return;
            RowSum<T> sum{};
            rows.visit(first + lane, [&](Index column, Number<T> entry) {
                residual.subtract(sum, entry, first + lane, column, j);
            });
            residual.finish(first + lane, j, sum);
        });
        for (int lane = 0; lane < warp_lanes; ++lane) {
            if (!has_lane(long_rows, lane)) continue;
            const Index i = first + lane, start = pattern.offsets[i];
            const auto sum = sum_by_warp<RowSum<T>>(pattern.length(i), [&](RowSum<T>& own,
                                                                           Index k) {
                residual.subtract(own, rows.values[start + k], i, pattern.columns[start + k], j);
            });
            if (is_leader()) residual.finish(i, j, sum);
        }
    }
};

template <Scalar T>
class CsrImpl : public VendorMatrix<T> {
public:
    CsrImpl(Csr<T> csr, bool borrowed)
        : VendorMatrix<T>(*csr.pattern),
          borrowed_(borrowed),
          pattern_(std::move(csr.pattern)),
          values_(std::move(csr.values)),
          plans_(this->device(), {vendor_type<T>, pattern_->rows, pattern_->cols, values_.size(),
                                  pattern_->columns.wide(), pattern_->offsets.data(),
                                  pattern_->columns.data(), values_.data()}) {
        this->stamps.hides_values = borrowed;
    }

    Format format() const override { return Format::csr; }
    Index entries() const override { return values_.size(); }
    std::string details() const override {
        return text("  asked for by name; ", pattern_->columns.wide() ? 64 : 32, "-bit indices\n",
                    this->device().is_cuda() && !vendor_can() ? too_large_for_cusparse : "");
    }
    std::size_t format_bytes() const override { return pattern_->bytes() + values_.bytes(); }
    std::shared_ptr<const Pattern> pattern() const override { return pattern_; }
    Csr<T> csr() const override { return {pattern_, values_.clone()}; }
    void over_rows(const RowPass<T>& pass) const override {
        over_listed_rows<T>(this->range(), rows(), pass);
    }
    void copy_diagonal(const View<T>& diagonal) const override {
        for_each(this->device(), diagonal.rows(), CsrDiagonal<T>{rows(), diagonal});
    }
    void write_values(const Number<T>* values) override {
        if (borrowed_)
            refuse("set_values: this matrix borrows its arrays; write the new values to your own");
        copy_within(this->device(), values_.data(), values, values_.bytes());
    }
    void accurate_residual(const Residual<T>& residual) override {
        if (!this->device().is_cuda())
            return HostRows<T>::take_residual(*pattern_, values_.data(), residual);
        for_each_warp(this->device(), ceil_div(pattern_->rows, warp_lanes),
                      CsrResidual<T>{rows(), residual});
    }

    CsrArrays<T> arrays() const {
        const auto indices = [](const IndexArray& array) {
            return array.wide() ? Indices(static_cast<std::int64_t*>(array.data()), array.size())
                                : Indices(static_cast<std::int32_t*>(array.data()), array.size());
        };
        return {pattern_->rows,
                pattern_->cols,
                indices(pattern_->offsets),
                indices(pattern_->columns),
                {reinterpret_cast<const T*>(values_.data()), static_cast<std::size_t>(entries())},
                0,
                Memory::device};
    }

protected:
    CsrRows<T> rows() const { return {pattern_->view(), values_.data()}; }
    const Values<T>& values() const { return values_; }
    /// Only on the host, where no plan or graph points to the old arrays.
    void take_arrays(Csr<T> csr) {
        pattern_ = std::move(csr.pattern);
        values_ = std::move(csr.values);
        this->note_new_pattern();
    }

private:
    bool vendor_can() const override {
        return !needs_wide_indices(std::max({entries(), pattern_->rows, pattern_->cols}));
    }
    void multiply_without_vendor(const Product<T>& product) override {
        if (this->device().is_cuda() || product.op != Op::none || pattern_->offsets.wide() ||
            pattern_->columns.wide())
            return multiply_by_rows(rows(), product);
        HostRows<T>::multiply(*pattern_, values_.data(), Operands<T>::of(product));
    }
    void prepare_vendor(Op op, Index columns) override {
        if constexpr (built_with_cuda) plans_.prepare(op, columns);
    }
    void multiply_by_vendor(const VendorProduct& product) override {
        if constexpr (built_with_cuda) plans_.multiply(product);
    }

    bool borrowed_;
    std::shared_ptr<const Pattern> pattern_;
    Values<T> values_;
    CusparsePlans plans_;
};

template <Scalar T>
class SmallCsrImpl final : public CsrImpl<T> {
public:
    explicit SmallCsrImpl(Csr<T> csr)
        : CsrImpl<T>(std::move(csr), false),
          plain_(std::in_place, *this->pattern(), this->rows().values) {}

    std::string details() const override {
        return this->device().is_cuda() ? "  in compressed rows, with a team of lanes for each\n"
                                        : "  fits the cache, so slices would gain nothing\n";
    }
    std::size_t format_bytes() const override {
        return CsrImpl<T>::format_bytes() + (transposed_ ? transposed_->bytes() : 0);
    }
    void write_values(const Number<T>* values) override {
        CsrImpl<T>::write_values(values);
        if (transposed_) transposed_->store_values(values);
    }
    MatrixPointer<Single<T>> rounded_copy() const override {
        // On the host, floats gain from slices.
        if (!this->device().is_cuda()) return nullptr;
        return make_small_csr<Single<T>>({this->pattern(), RoundedValues<T>::of(this->values())});
    }
    void replace(Csr<T>&& source) override {
        if (this->device().is_cuda() || source.pattern->offsets.wide()) return this->assign(source);
        transposed_.reset();
        this->take_arrays(std::move(source));
        plain_.emplace(*this->pattern(), this->rows().values);
    }
    bool favours_row_major() const override { return this->device().is_cuda(); }
    void prepare(Op op, Index /*columns*/) override {
        if (op != Op::none && !transposed_)
            transposed_.emplace(*this->pattern(), this->rows().values);
    }
    void apply(const Product<T>& product) override {
        (product.op == Op::none ? plain_.value() : transposed_->product)
            .run(Operands<T>::of(product));
    }
    void apply_and_dot(const View<const T>& x, const View<T>& y, const View<const T>& w,
                       const View<T>& dots) override {
        if (x.cols() > 1 || !this->device().is_cuda())
            return OperatorImpl<T>::apply_and_dot(x, y, w, dots);
        plain_.value().run(Operands<T>::with_dot(x, y, w, dots));
    }
    bool fuses_relaxation() const override { return true; }
    void relax(const Relaxation<T>& relaxation, const View<const T>& x, const View<T>& y) override {
        plain_.value().run(Operands<T>::relaxing(relaxation, x, y));
    }

private:
    struct Transpose {
        Assembly assembly;
        Values<T> values;
        TeamProduct<T> product;

        Transpose(const Pattern& pattern, const Number<T>* given)
            : assembly(transposed(pattern)),
              values(Ordering<T>::arrange(pattern.device(), assembly.order, given)),
              product(*assembly.pattern, values.data()) {}
        /// In place, since graphs point to them.
        void store_values(const Number<T>* given) {
            const Values<T> fresh = Ordering<T>::arrange(values.device(), assembly.order, given);
            copy_within(values.device(), values.data(), fresh.data(), values.bytes());
        }
        std::size_t bytes() const {
            return assembly.pattern->bytes() + assembly.order.bytes() + values.bytes();
        }
    };

    std::optional<TeamProduct<T>> plain_;
    std::optional<Transpose> transposed_;
};

}  // namespace

template <Scalar T>
MatrixPointer<T> make_csr(Csr<T> csr) {
    return std::make_shared<CsrImpl<T>>(std::move(csr), false);
}

template <Scalar T>
MatrixPointer<T> make_small_csr(Csr<T> csr) {
    return std::make_shared<SmallCsrImpl<T>>(std::move(csr));
}

#define KRYLITH_INSTANTIATE(T)                  \
    template MatrixPointer<T> make_csr(Csr<T>); \
    template MatrixPointer<T> make_small_csr(Csr<T>);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace detail

template <Scalar T>
CsrArrays<T> CsrMatrix<T>::arrays() const {
    return detail::impl_as<detail::CsrImpl<T>>(*this, "a CSR matrix").arrays();
}

template <Scalar T>
CsrMatrix<T> CsrMatrix<T>::borrow(const Device& device, const CsrArrays<T>& arrays,
                                  std::shared_ptr<const void> owner) {
    using namespace detail;
    if (arrays.base != 0) refuse("borrow: base is ", arrays.base, "; expected 0");
    if (!owner) owner = std::make_shared<char>();
    const View<const T> values(device, arrays.values.data(), std::ssize(arrays.values));
    Assembly assembly =
        assemble(device, {IndexInput::Form::csr, arrays.rows, arrays.cols, arrays.row_offsets,
                          arrays.col_indices, values.rows(), 0, Memory::device, owner});
    Csr<T> csr{std::move(assembly.pattern),
               Values<T>(Buffer(device, values.data(), arrays.values.size_bytes(), owner))};
    return CsrMatrix(std::make_shared<CsrImpl<T>>(std::move(csr), true));
}

KRYLITH_INSTANTIATE_CLASS(CsrMatrix);

}  // namespace krylith
