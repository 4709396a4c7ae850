#include <algorithm>
#include <iomanip>

#include "device/backend.hpp"
#include "formats/layout.hpp"
#include "formats/sliced/product.hpp"
#include "formats/sparse/rounding.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

template <Scalar T>
class Slices final : public Layout<T> {
public:
    explicit Slices(SlicedStorage<T> storage)
        : storage_(std::move(storage)), residual_sums_(device(), index().pieces.size()) {
        if (device().is_cuda() && index().counts.split_rows > 0) {
            piece_sums_ = Values<T>(device(), index().pieces.size() * columns_per_pass);
            tickets_ = Array<unsigned>(device(), index().pieces.size());
            tickets_.clear();
        }
    }

    bool prepare(Index columns) override {
        const Index needed = packed_rows() * std::min<Index>(columns, columns_per_pass);
        if (!packs_x(columns) || packed_x_.size() >= needed) return false;
        packed_x_ = Values<T>(device(), packed_rows() * (columns == 1 ? 1 : columns_per_pass));
        return true;
    }
    void multiply(const Operands<T>& operands) const override {
        SlicedProduct<T> product{
            operands,           index().view(), storage_.values.data(), storage_.long_values.data(),
            piece_sums_.data(), tickets_.data()};
        if (!packs_x(operands.columns)) return launch(product);
        for (Index first = 0; first < operands.columns; first += columns_per_pass) {
            product.columns = std::min<Index>(columns_per_pass, operands.columns - first);
            const View<T> packed(Unchecked{}, device(), reinterpret_cast<T*>(packed_x_.data()),
                                 packed_rows(), product.columns, product.columns, 1);
            Elements<const T> x = operands.x;
            x.data += first * x.col_stride;
            SlicedValues<T>::pack(index(), x, packed);
            product.x = packed;
            launch(product);
            product.skip_columns(columns_per_pass);
        }
    }
    bool fuses_dot([[maybe_unused]] const Operands<T>& operands) const override {
        if constexpr (built_with_cuda)
            return device().is_cuda() && operands.columns == 1 &&
                   fuses_dot_on_cuda(index(), sizeof(T));
        return false;
    }
    void accurate_residual(const Residual<T>& residual) const override {
        sliced_residual(storage_, residual_sums_.data(), residual);
    }
    void over_rows(const RowPass<T>& pass) const override {
        std::visit([&](const auto& own) { over_sliced_rows(storage_, own); }, pass);
    }
    void copy_diagonal(const View<T>& diagonal) const override {
        SlicedValues<T>::copy_diagonal(storage_, diagonal);
    }

    Pattern pattern() const override { return index().decode(); }
    Csr<T> csr(std::shared_ptr<const Pattern> known) const override {
        return SlicedValues<T>::load(storage_, std::move(known));
    }
    Stored store(const Number<T>* values) override {
        Array<Index> offsets = index().row_lengths();
        counts_to_offsets(offsets);
        if (SlicedValues<T>::store(storage_, {offsets.data(), true}, values))
            return Stored::in_place;
        // The symmetry is gone. Left unfolded, the storage never has to move again.
        SlicedStorage<T> unfolded = SlicedValues<T>::build(pattern(), values);
        unfolded.index.share_equal_steps();
        storage_ = std::move(unfolded);
        return Stored::moved;
    }
    LayoutPointer<T> clone() const override { return std::make_unique<Slices>(storage_.clone()); }
    LayoutPointer<Single<T>> rounded() const override {
        return std::make_unique<Slices<Single<T>>>(
            SlicedStorage<Single<T>>{index().clone(), RoundedValues<T>::of(storage_.values),
                                     RoundedValues<T>::of(storage_.long_values)});
    }
    void round_into(Layout<Single<T>>& copy) const override {
        const auto& to = dynamic_cast<Slices<Single<T>>&>(copy).storage_;
        RoundedValues<T>::write(storage_.values, to.values);
        RoundedValues<T>::write(storage_.long_values, to.long_values);
    }

    Index mirrored() const override { return index().mirrored(); }
    /// Diagonals need no index as they are, and a graph with hubs has no small neighbourhoods.
    bool might_gain_from_tiles() const override {
        return index().rows == index().cols && !index().is_renumbered() &&
               2 * index().counts.entries(Encoding::diagonals) < index().entries;
    }
    std::size_t bytes() const override { return storage_.bytes(); }
    std::size_t product_bytes() const override { return bytes(); }
    std::string details() const override;

private:
    template <Scalar>
    friend class Slices;

    const SlicedIndex& index() const { return storage_.index; }
    const Device& device() const { return index().device(); }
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
    Values<T> piece_sums_{device()}, packed_x_{device()};
    Array<unsigned> tickets_{device()};
    Array<RowSum<T>> residual_sums_;
};

template <Scalar T>
std::string Slices<T>::details() const {
    const SlicedIndex& index = this->index();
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
    return lines;
}

}  // namespace

template <Scalar T>
LayoutPointer<T> make_slices(Csr<T> A) {
    SlicedStorage<T> storage = SlicedValues<T>::build(*A.pattern, A.values.data());
    A.release();
    fold_symmetric_part(storage);
    storage.index.share_equal_steps();
    return std::make_unique<Slices<T>>(std::move(storage));
}

#define KRYLITH_INSTANTIATE(T) template LayoutPointer<T> make_slices(Csr<T>);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
