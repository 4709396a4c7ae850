#include <krylith/formats.hpp>

#include <algorithm>
#include <iomanip>

#include "device/backend.hpp"
#include "device/recording.hpp"
#include "formats/auxiliary/keeper.hpp"
#include "formats/matrix_impl.hpp"
#include "formats/sliced/product.hpp"
#include "formats/sparse/rounding.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// A smaller matrix mostly stays in a GPU's cache, and its products cannot earn an auxiliary format
/// back.
constexpr Index least_auxiliary_entries = Index{1} << 22;

/// The slices of a matrix or of its transpose, with their auxiliary format and the scratch space of
/// their products.
template <Scalar T>
class Orientation {
public:
    Orientation(Csr<T> csr, Format format)
        : storage_(SlicedValues<T>::build(*csr.pattern, csr.values.data())) {
        const bool seeks_auxiliary = format != Format::sliced && device().is_cuda() &&
                                     index().entries >= least_auxiliary_entries;
        const Index longest = seeks_auxiliary ? csr.pattern->longest_row() : 0;
        if (format != Format::tiles) csr.release();
        fold_symmetric_part(storage_);
        storage_.index.share_equal_steps();
        allocate_scratch();
        if (seeks_auxiliary) keeper_ = AuxiliaryKeeper<T>(storage_, longest);
        if (format == Format::tiles) keeper_.expect_many_products(storage_, &csr);
    }
    Orientation(SlicedStorage<T> storage, AuxiliaryKeeper<T> keeper)
        : storage_(std::move(storage)), keeper_(std::move(keeper)) {
        allocate_scratch();
    }

    const SlicedStorage<T>& storage() const { return storage_; }
    const SlicedIndex& index() const { return storage_.index; }
    const Device& device() const { return index().device(); }
    Index revision() const { return revision_; }

    const AuxiliaryKeeper<T>& keeper() const { return keeper_; }
    std::size_t bytes() const {
        return storage_.bytes() + row_offsets_.bytes() +
               (keeper_.auxiliary() ? keeper_.auxiliary()->bytes() : 0);
    }
    std::size_t product_bytes() const {
        return keeper_.auxiliary() ? keeper_.auxiliary()->product_bytes() : storage_.bytes();
    }

    void store_values(const Number<T>* values) {
        if (row_offsets_.size() == 0) {
            Array<Index> lengths = index().row_lengths();
            counts_to_offsets(lengths);
            row_offsets_ = std::move(lengths);
        }
        const IndexPointer offsets{row_offsets_.data(), true};
        if (!SlicedValues<T>::store(storage_, offsets, values)) {
            // The symmetry is gone. Left unfolded, the storage never has to move again.
            SlicedStorage<T> unfolded = SlicedValues<T>::build(index().decode(), values);
            unfolded.index.share_equal_steps();
            storage_ = std::move(unfolded);
            ++revision_;
        }
        if (!keeper_.follow(storage_, offsets, values)) ++revision_;
        if (keeper_.auxiliary() == nullptr) row_offsets_ = Array<Index>(device());
    }

    void expect_many_products() { keeper_.expect_many_products(storage_); }
    void prepare(Index columns) {
        keeper_.prepare(storage_);
        const Index needed = packed_rows() * std::min<Index>(columns, columns_per_pass);
        if (!packs_x(columns) || packed_x_.size() >= needed) return;
        packed_x_ = Values<T>(device(), packed_rows() * (columns == 1 ? 1 : columns_per_pass));
        ++revision_;
    }

    bool fuses_dot(const Operands<T>& operands) const {
        if (keeper_.for_product(operands) != nullptr) return true;
        if constexpr (built_with_cuda)
            return device().is_cuda() && operands.columns == 1 &&
                   fuses_dot_on_cuda(index(), sizeof(T));
        return false;
    }

    /// `operands` were made with this x.
    void multiply(const Operands<T>& operands, const View<const T>& x) {
        if (const AuxiliaryFormat<T>* auxiliary = keeper_.for_product(operands))
            return auxiliary->multiply(operands);
        if (x.cols() == 1 && Recording::active() == nullptr) keeper_.count_product();
        SlicedProduct<T> product{
            operands,           index().view(), storage_.values.data(), storage_.long_values.data(),
            piece_sums_.data(), tickets_.data()};
        if (!packs_x(x.cols())) return launch(product);
        for (Index first = 0; first < x.cols(); first += columns_per_pass) {
            product.columns = std::min<Index>(columns_per_pass, x.cols() - first);
            const View<T> packed(Unchecked{}, device(), reinterpret_cast<T*>(packed_x_.data()),
                                 packed_rows(), product.columns, product.columns, 1);
            SlicedValues<T>::pack(index(), x.columns(first, product.columns), packed);
            product.x = packed;
            launch(product);
            product.skip_columns(columns_per_pass);
        }
    }

    void accurate_residual(const Residual<T>& residual) const {
        sliced_residual(storage_, residual_sums_.data(), residual);
    }

private:
    void allocate_scratch() {
        residual_sums_ = Array<RowSum<T>>(device(), index().pieces.size());
        if (device().is_cuda() && index().counts.split_rows > 0) {
            piece_sums_ = Values<T>(device(), index().pieces.size() * columns_per_pass);
            tickets_ = Array<unsigned>(device(), index().pieces.size());
            tickets_.clear();
        }
    }

    void launch(const SlicedProduct<T>& product) const {
        if (!device().is_cuda()) return multiply_sliced_on_host(product);
        if constexpr (built_with_cuda) multiply_sliced_on_cuda(index(), product);
    }

    /// Where columns are scattered, each element of x costs a whole sector of the cache. A
    /// row-major copy puts a row's elements into the same sectors.
    bool packs_x(Index columns) const {
        return index().is_renumbered() ||
               (device().is_cuda() && columns > 1 && index().is_scattered());
    }
    Index packed_rows() const {
        return index().is_renumbered() ? index().originals.size() : index().cols;
    }

    SlicedStorage<T> storage_;
    AuxiliaryKeeper<T> keeper_;
    /// Where new values' rows begin. Beside an auxiliary format's quick products, finding them
    /// again would show.
    Array<Index> row_offsets_{device()};
    Values<T> piece_sums_{device()}, packed_x_{device()};
    Array<unsigned> tickets_{device()};
    Array<RowSum<T>> residual_sums_{device()};
    Index revision_ = 0;
};

template <Scalar T>
class SlicedImpl final : public MatrixImpl<T> {
public:
    SlicedImpl(Csr<T> csr, Format asked)
        : MatrixImpl<T>(*csr.pattern), asked_(asked), plain_(std::move(csr), asked) {}
    SlicedImpl(Orientation<T> slices, Format asked)
        : MatrixImpl<T>(slices.device(), slices.index().rows, slices.index().cols),
          asked_(asked),
          plain_(std::move(slices)) {}

    Format format() const override { return Format::sliced; }
    Format asked_format() const override { return asked_; }
    Index entries() const override { return plain_.index().entries; }
    std::string details() const override;
    std::size_t format_bytes() const override { return plain_.bytes() + transposed_bytes(); }
    std::size_t product_bytes(Op op) const override {
        return (op == Op::none ? plain_ : transposed_.value()).product_bytes();
    }
    void expect_many_products() override { plain_.expect_many_products(); }
    Index revision() const override {
        return replaced_at_ + plain_.revision() + (transposed_ ? transposed_->revision() : 0);
    }

    std::shared_ptr<const Pattern> pattern() const override {
        std::shared_ptr<const Pattern> pattern = decoded_.lock();
        if (!pattern) decoded_ = pattern = std::make_shared<const Pattern>(plain_.index().decode());
        return pattern;
    }
    Csr<T> csr() const override {
        Csr<T> entries = SlicedValues<T>::load(plain_.storage(), decoded_.lock());
        decoded_ = entries.pattern;
        return entries;
    }
    MatrixPointer<T> quick_copy() const override {
        return std::make_shared<SlicedImpl>(
            Orientation<T>(plain_.storage().clone(), plain_.keeper().clone()), asked_);
    }
    MatrixPointer<Single<T>> rounded_copy() const override {
        using S = Single<T>;
        const SlicedStorage<T>& own = plain_.storage();
        const AuxiliaryFormat<T>* auxiliary = plain_.keeper().auxiliary();
        auto copy = std::make_shared<SlicedImpl<S>>(
            Orientation<S>({own.index.clone(), RoundedValues<T>::of(own.values),
                            RoundedValues<T>::of(own.long_values)},
                           AuxiliaryKeeper<S>(auxiliary ? auxiliary->rounded() : nullptr)),
            Format::sliced);
        copy->rounded_at_ = layout();
        return copy;
    }
    bool round_into(MatrixImpl<Single<T>>& copy) const override {
        auto* to = dynamic_cast<SlicedImpl<Single<T>>*>(&copy);
        if (to == nullptr || to->rounded_at_ != layout() || to->plain_.revision() > 0 ||
            to->transposed_)
            return false;
        RoundedValues<T>::write(plain_.storage().values, to->plain_.storage().values);
        RoundedValues<T>::write(plain_.storage().long_values, to->plain_.storage().long_values);
        if (auto* auxiliary = to->plain_.keeper().auxiliary())
            plain_.keeper().auxiliary()->round_into(*auxiliary);
        ++copy.stamps.values;
        return true;
    }
    void over_rows(const RowPass<T>& pass) const override {
        std::visit([&](const auto& own) { over_sliced_rows(plain_.storage(), own); }, pass);
    }
    /// A complex matrix may be mirrored without its conjugates.
    bool is_known_hermitian(Index diagonal_entries) const override {
        return !is_complex<T> && 2 * plain_.index().mirrored() + diagonal_entries == entries();
    }
    void copy_diagonal(const View<T>& diagonal) const override {
        SlicedValues<T>::copy_diagonal(plain_.storage(), diagonal);
    }
    void write_values(const Number<T>* values) override {
        plain_.store_values(values);
        if (transposed_) {
            transposed_->store_values(
                Ordering<T>::arrange(this->device(), transposing_, values).data());
        }
    }
    void replace(Csr<T>&& source) override {
        replaced_at_ = revision() + 1;
        plain_ = Orientation<T>(std::move(source), asked_);
        transposed_.reset();
        decoded_.reset();
        this->note_new_pattern();
    }

    void prepare(Op op, Index columns) override {
        if (op != Op::none && !transposed_) {
            Csr<T> rows = csr();
            Assembly assembly = transposed(*rows.pattern);
            rows.pattern = std::move(assembly.pattern);
            rows.values = Ordering<T>::arrange(this->device(), assembly.order, rows.values.data());
            transposed_.emplace(std::move(rows), asked_);
            transposing_ = std::move(assembly.order);
        }
        oriented(op).prepare(columns);
    }
    void apply(const Product<T>& product) override {
        oriented(product.op).multiply(Operands<T>::of(product), product.x);
    }
    bool has_residual(Op /*op*/) const override { return true; }
    void accurate_residual(const Residual<T>& residual) override {
        oriented(residual.op).accurate_residual(residual);
    }
    bool fuses_relaxation() const override { return true; }
    void relax(const Relaxation<T>& relaxation, const View<const T>& x, const View<T>& y) override {
        plain_.multiply(Operands<T>::relaxing(relaxation, x, y), x);
    }
    void apply_and_dot(const View<const T>& x, const View<T>& y, const View<const T>& w,
                       const View<T>& dots) override {
        const auto operands = Operands<T>::with_dot(x, y, w, dots);
        if (!plain_.fuses_dot(operands)) return OperatorImpl<T>::apply_and_dot(x, y, w, dots);
        plain_.multiply(operands, x);
    }

private:
    template <Scalar>
    friend class SlicedImpl;

    /// It grows whenever the plain slices or their auxiliary format get other arrays.
    Index layout() const { return replaced_at_ + plain_.revision(); }
    Orientation<T>& oriented(Op op) { return op == Op::none ? plain_ : *transposed_; }
    std::size_t transposed_bytes() const {
        return transposed_ ? transposed_->bytes() + transposing_.bytes() : 0;
    }

    Format asked_;
    Orientation<T> plain_;
    /// Made at the first transposed product, with the order that carries new values over to it.
    std::optional<Orientation<T>> transposed_;
    InputOrder transposing_;
    Index replaced_at_ = 0;
    /// Of a rounded copy: the layout that its source had.
    std::optional<Index> rounded_at_;
    /// While a set-up holds on to the pattern, it need not be decoded again.
    mutable std::weak_ptr<const Pattern> decoded_;
};

template <Scalar T>
std::string SlicedImpl<T>::details() const {
    const SlicedIndex& index = plain_.index();
    std::string lines =
        "  the default for sparse input: no padding, and an encoding for each 32 rows\n";
    const auto share = [&](Index entries, const std::string& what) {
        if (entries == 0) return;
        const double percent =
            100.0 * static_cast<double>(entries) / static_cast<double>(index.entries);
        lines +=
            text("  ", std::fixed, std::setprecision(1), std::setw(5), percent, "% ", what, "\n");
    };
    share(index.counts.entries(Encoding::diagonals),
          "diagonals: rows share their distances from the diagonal, so no index an entry");
    share(index.counts.entries(Encoding::narrow),
          "narrow: columns lie close together, so 16 bits an entry");
    share(index.counts.entries(Encoding::wide), "wide: columns are scattered, so 32 bits an entry");
    share(index.long_columns.size(), text("long: ", index.counts.long_rows,
                                          " rows would hold up their slices, so a warp for each"));
    share(index.mirrored(), "mirrored: values equal those across the diagonal, so not stored");
    if (index.is_renumbered())
        lines += "  columns are renumbered: a few hold many entries, and now share the cache\n";
    lines += plain_.keeper().details();
    if (transposed_)
        lines += text("  ", transposed_bytes(),
                      " bytes hold the transpose, since a product asked for it\n");
    return lines;
}

}  // namespace

template <Scalar T>
MatrixPointer<T> make_sliced(Csr<T> csr) {
    return std::make_shared<SlicedImpl<T>>(std::move(csr), Format::sliced);
}

template <Scalar T>
MatrixPointer<T> make_automatic(Csr<T> csr, Format format) {
    return std::make_shared<SlicedImpl<T>>(std::move(csr), format);
}

#define KRYLITH_INSTANTIATE(T)                     \
    template MatrixPointer<T> make_sliced(Csr<T>); \
    template MatrixPointer<T> make_automatic(Csr<T>, Format);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
