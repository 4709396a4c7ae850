#include <krylith/formats.hpp>

#include <algorithm>

#include "device/backend.hpp"
#include "formats/rowwise.hpp"
#include "formats/vendor/cusparse_plans.hpp"

namespace krylith {
namespace detail {

using namespace kernels;

namespace {

constexpr Index slots_always_allowed = Index{1} << 22;
constexpr Index max_slots_per_entry = 10;
constexpr int columns_per_pass = 8;

/// Slot k of row i is at i + k * pitch. Padding ends a row, and has column -1 and value 0.
struct EllShape {
    Index pitch, width;
    IndexPointer columns;

    KRYLITH_FUNCTION Index slots() const { return pitch * width; }
    /// Calls `visit(k, slot)` for entry k of the row.
    template <class Visit>
    KRYLITH_FUNCTION void visit(Index row, Visit visit) const {
        for (Index k = 0; k < width && columns[row + k * pitch] >= 0; ++k)
            visit(k, row + k * pitch);
    }
};

template <class T>
struct EllRows {
    EllShape shape;
    const Number<T>* values;

    template <class Visit>
    KRYLITH_FUNCTION void visit(Index row, Visit visit) const {
        shape.visit(row,
                    [&](Index /*k*/, Index slot) { visit(shape.columns[slot], values[slot]); });
    }
};

struct WriteColumns {
    PatternView pattern;
    EllShape shape;
    IndexPointer slice_offsets;

    KRYLITH_FUNCTION void operator()(Index row) const {
        const Index length = row < pattern.rows ? pattern.length(row) : 0;
        for (Index k = 0; k < shape.width; ++k) {
            shape.columns.set(row + k * shape.pitch,
                              k < length ? pattern.columns[pattern.offsets[row] + k] : -1);
        }
        if (row < 2) slice_offsets.set(row, row * shape.slots());
    }
};

template <class T>
struct MoveValues {
    EllShape shape;
    IndexPointer offsets;
    bool into_slots;
    const Number<T>* from;
    Number<T>* to;

    KRYLITH_FUNCTION void operator()(Index row) const {
        const Index first = offsets[row];
        shape.visit(row, [&](Index k, Index slot) {
            to[into_slots ? slot : first + k] = from[into_slots ? first + k : slot];
        });
    }
};

EllShape plan_shape(const Pattern& pattern, Index value_bytes) {
    const Index pitch = ceil_div(pattern.rows, 32) * 32, width = pattern.longest_row();
    const Index slots = checked_product(pitch, width);
    const bool wide = needs_wide_indices(std::max({slots, pitch, pattern.cols}));
    if (slots > slots_always_allowed && slots > max_slots_per_entry * pattern.entries()) {
        refuse("ELL would need ", checked_product(slots, value_bytes + (wide ? 8 : 4)),
               " bytes: ", slots, " slots for ", pattern.entries(),
               " entries, as the longest row has ", width, "; use the sliced or the CSR format");
    }
    return {pitch, width, {nullptr, wide}};
}

template <class T>
struct EllResidual {
    EllRows<T> rows;
    Residual<T> residual;

    KRYLITH_FUNCTION bool begin(Index j) const { return residual.wants(j); }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        RowSum<T> sum{};
        rows.visit(
            i, [&](Index column, Number<T> entry) { residual.subtract(sum, entry, i, column, j); });
        residual.finish(i, j, sum);
    }
};

template <Scalar T>
class EllImpl final : public VendorMatrix<T> {
public:
    EllImpl(const Csr<T>& csr, EllShape shape)
        : VendorMatrix<T>(*csr.pattern),
          entries_(csr.values.size()),
          slice_offsets_(this->device(), 2, shape.columns.wide),
          columns_(this->device(), shape.slots(), shape.columns.wide),
          values_(this->device(), shape.slots()),
          shape_{shape.pitch, shape.width, columns_.pointer()},
          plans_(this->device(), {vendor_type<T>, csr.pattern->rows, csr.pattern->cols, entries_,
                                  columns_.wide(), slice_offsets_.data(), columns_.data(),
                                  values_.data(), shape.pitch, shape.slots()}) {
        for_each(this->device(), shape_.pitch,
                 WriteColumns{csr.pattern->view(), shape_, slice_offsets_.pointer()});
        values_.clear();
        move_values(*csr.pattern, true, csr.values.data(), values_.data());
    }

    const EllShape& shape() const { return shape_; }
    Format format() const override { return Format::ell; }
    Index entries() const override { return entries_; }
    std::string details() const override {
        return text("  asked for by name; width ", shape_.width, ", pitch ", shape_.pitch, ", ",
                    shape_.slots() - entries_, " slots of padding\n",
                    this->device().is_cuda() && !vendor_can() ? too_large_for_cusparse : "");
    }
    std::size_t format_bytes() const override { return columns_.bytes() + values_.bytes(); }

    std::shared_ptr<const Pattern> pattern() const override {
        return pattern_of_rows(this->device(), this->range().rows(), this->domain().rows(), rows());
    }
    Csr<T> csr() const override {
        Csr<T> csr{pattern(), Values<T>(this->device(), entries_)};
        move_values(*csr.pattern, false, values_.data(), csr.values.data());
        return csr;
    }
    void over_rows(const RowPass<T>& pass) const override {
        over_listed_rows<T>(this->range(), rows(), pass);
    }
    void copy_diagonal(const View<T>& diagonal) const override {
        for_each(this->device(), diagonal.rows(), DiagonalOfRows<T, EllRows<T>>{rows(), diagonal});
    }
    void write_values(const Number<T>* values) override {
        move_values(
            offsets_of_rows(this->device(), this->range().rows(), this->domain().rows(), rows()),
            true, values, values_.data());
    }

    void apply(const Product<T>& product) override {
        if (!this->device().is_cuda() || !uses_own_kernel(product.op, product.x.cols())) {
            return VendorMatrix<T>::apply(product);
        }
        for_each(this->range(), ceil_div(product.x.cols(), columns_per_pass),
                 multiply_rows<columns_per_pass>(rows(), product));
    }
    void accurate_residual(const Residual<T>& residual) override {
        for_each(this->range(), residual.columns, EllResidual<T>{rows(), residual});
    }

private:
    /// cuSPARSE has no SpMM for ELL, and would read the matrix again for each column.
    static bool uses_own_kernel(Op op, Index columns) { return op == Op::none && columns > 1; }

    EllRows<T> rows() const { return {shape_, values_.data()}; }

    void move_values(const Pattern& pattern, bool into_slots, const Number<T>* from,
                     Number<T>* to) const {
        for_each(this->device(), pattern.rows,
                 MoveValues<T>{shape_, pattern.offsets.pointer(), into_slots, from, to});
    }

    bool vendor_can() const override { return !columns_.wide(); }
    void multiply_without_vendor(const Product<T>& product) override {
        multiply_by_rows(rows(), product);
    }
    void prepare_vendor(Op op, Index columns) override {
        if constexpr (built_with_cuda) {
            if (!uses_own_kernel(op, columns)) plans_.prepare(op, columns);
        }
    }
    void multiply_by_vendor(const VendorProduct& product) override {
        if constexpr (built_with_cuda) plans_.multiply(product);
    }

    Index entries_;
    /// To cuSPARSE this is sliced ELL, with one slice as high as the pitch.
    IndexArray slice_offsets_;
    IndexArray columns_;
    Values<T> values_;
    EllShape shape_;
    CusparsePlans plans_;
};

}  // namespace

template <Scalar T>
MatrixPointer<T> make_ell(Csr<T> csr) {
    return std::make_shared<EllImpl<T>>(csr, plan_shape(*csr.pattern, sizeof(T)));
}

#define KRYLITH_INSTANTIATE(T) template MatrixPointer<T> make_ell(Csr<T>);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace detail

template <Scalar T>
Index EllMatrix<T>::width() const {
    return detail::impl_as<detail::EllImpl<T>>(*this, "an ELL matrix").shape().width;
}

template <Scalar T>
Index EllMatrix<T>::pitch() const {
    return detail::impl_as<detail::EllImpl<T>>(*this, "an ELL matrix").shape().pitch;
}

KRYLITH_INSTANTIATE_CLASS(EllMatrix);

}  // namespace krylith
