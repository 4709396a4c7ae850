// Krylith's own sparse format, which decides which `Layout` a matrix has, and when it gets another.
// It goes by counts and never by a clock, so the same calls give the same bits.

#include <krylith/formats.hpp>

#include "device/backend.hpp"
#include "device/recording.hpp"
#include "formats/layout.hpp"
#include "formats/matrix_impl.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// A smaller matrix mostly stays in a GPU's cache, where slices are as fast as anything.
constexpr Index least_entries_beyond_slices = Index{1} << 22;

enum class Tiling { never, awaited, lacked_memory };

struct LayoutPolicy {
    /// Whether it may have stencils or tiles at all.
    bool leaves_slices;
    Tiling tiling = Tiling::never;
    /// Until new values part a pair.
    bool shares_pairs = true;
};

/// A matrix or its transpose.
template <Scalar T>
class Orientation {
public:
    Orientation(Csr<T> csr, Format format, bool forced)
        : device_(csr.values.device()),
          policy_{format != Format::sliced &&
                  (forced ||
                   (device_.is_cuda() && csr.pattern->entries() >= least_entries_beyond_slices))} {
        if (policy_.leaves_slices)
            attempt([&] { return make_stencils<T>(*csr.pattern, csr.values.data()); });
        if (!layout_) lay_out(std::move(csr), format == Format::tiles);
    }
    Orientation(Device device, LayoutPointer<T> layout, LayoutPolicy policy)
        : device_(std::move(device)), policy_(policy), layout_(std::move(layout)) {}

    const Layout<T>& layout() const { return *layout_; }
    Layout<T>& writable_layout() { return *layout_; }
    const LayoutPolicy& policy() const { return policy_; }
    /// It grows whenever the layout gets other arrays for its entries. The revision also counts
    /// those for scratch.
    Index generation() const { return generation_; }
    Index revision() const { return generation_ + scratch_moves_; }

    void store_values(const Number<T>* values) {
        const Stored outcome = layout_->store(values);
        if (outcome != Stored::in_place) ++generation_;
        if (outcome != Stored::unfit) return;
        Csr<T> csr = Csr<T>::on(layout_->pattern());
        copy_within(device_, csr.values.data(), values, csr.values.bytes());
        policy_.shares_pairs = false;
        lay_out(std::move(csr), true);
        layout_->prepare(most_columns_);
    }
    void expect_many_products() {
        products_ = products_for_tiles;
        prepare(1);
    }
    void prepare(Index columns) {
        most_columns_ = std::max(most_columns_, columns);
        if (policy_.tiling == Tiling::awaited && products_ >= products_for_tiles &&
            Recording::active() == nullptr && !Backend::of(device_).is_captured_by_caller()) {
            policy_.tiling = Tiling::never;
            if (attempt([&] { return tiles_of(layout_->csr(nullptr)); })) ++generation_;
        }
        if (layout_->prepare(columns)) ++scratch_moves_;
    }
    void multiply(const Operands<T>& operands) {
        if (policy_.tiling == Tiling::awaited && Recording::active() == nullptr) {
            // Tiles gain less on each of several columns than on one.
            products_ += ceil_div(operands.columns, 4);
            // The caller's own graph would go on reading the slices.
            if (Backend::of(device_).is_captured_by_caller()) policy_.tiling = Tiling::never;
        }
        layout_->multiply(operands);
    }
    std::string details() const {
        return layout_->details() +
               (policy_.tiling == Tiling::awaited
                    ? text("  tiles will be tried after ", products_for_tiles,
                           " products, or for a long solve\n")
                : policy_.tiling == Tiling::lacked_memory
                    ? "  there was no memory to make a faster layout than slices\n"
                    : "");
    }

private:
    /// Takes what `make` gives, unless that is null or the memory runs out.
    bool attempt(const std::function<LayoutPointer<T>()>& make) {
        try {
            LayoutPointer<T> made = make();
            if (!made) return false;
            // Graphs that are recorded again cannot allocate.
            made->prepare(most_columns_);
            layout_ = std::move(made);
            return true;
        } catch (const Error& error) {
            if (error.kind() != Error::Kind::out_of_memory) throw;
            policy_.tiling = Tiling::lacked_memory;
            return false;
        }
    }
    LayoutPointer<T> tiles_of(const Csr<T>& csr) const {
        return make_tiles<T>(csr.pattern, csr.values.data(), policy_.shares_pairs);
    }
    void lay_out(Csr<T> csr, bool tries_tiles) {
        if (policy_.leaves_slices && tries_tiles && attempt([&] { return tiles_of(csr); })) return;
        const bool may_wait = policy_.leaves_slices && !tries_tiles &&
                              policy_.tiling == Tiling::never &&
                              csr.pattern->longest_row() <= longest_walk;
        layout_ = make_slices(std::move(csr));
        if (may_wait && layout_->might_gain_from_tiles()) policy_.tiling = Tiling::awaited;
    }

    Device device_;
    LayoutPolicy policy_;
    LayoutPointer<T> layout_;
    /// Those outside a graph.
    Index products_ = 0;
    Index most_columns_ = 1, generation_ = 0, scratch_moves_ = 0;
};

template <Scalar T>
class AutomaticImpl final : public MatrixImpl<T> {
public:
    AutomaticImpl(Csr<T> csr, Format asked, bool forced)
        : MatrixImpl<T>(*csr.pattern),
          asked_(asked),
          forced_(forced),
          entries_(csr.pattern->entries()),
          plain_(std::move(csr), asked, forced) {}
    /// With the shape and the choices of `source`.
    template <Scalar S>
    AutomaticImpl(const AutomaticImpl<S>& source, LayoutPointer<T> layout)
        : MatrixImpl<T>(source.device(), source.range().rows(), source.domain().rows()),
          asked_(source.asked_),
          forced_(source.forced_),
          entries_(source.entries_),
          plain_(source.device(), std::move(layout), source.plain_.policy()) {}

    Format format() const override { return Format::sliced; }
    Format asked_format() const override { return asked_; }
    Index entries() const override { return entries_; }
    std::string details() const override {
        const bool lacks_tiles = asked_ == Format::tiles && !plain_.policy().leaves_slices;
        return plain_.details() +
               (lacks_tiles ? text("  tiles are made only on a GPU, from ",
                                   least_entries_beyond_slices, " entries on\n")
                            : "") +
               (transposed_ ? text("  ", transposed_bytes(),
                                   " bytes hold the transpose, since a product asked for it\n")
                            : "");
    }
    std::size_t format_bytes() const override { return layout().bytes() + transposed_bytes(); }
    std::size_t product_bytes(Op op) const override {
        return (op == Op::none ? plain_ : transposed_.value()).layout().product_bytes();
    }
    bool favours_row_major() const override { return layout().favours_row_major(); }
    void expect_many_products() override { plain_.expect_many_products(); }
    Index revision() const override {
        return replaced_at_ + plain_.revision() + (transposed_ ? transposed_->revision() : 0);
    }

    std::shared_ptr<const Pattern> pattern() const override {
        std::shared_ptr<const Pattern> pattern = decoded_.lock();
        if (!pattern) decoded_ = pattern = std::make_shared<const Pattern>(layout().pattern());
        return pattern;
    }
    Csr<T> csr() const override {
        Csr<T> entries = whole_layout().csr(decoded_.lock());
        decoded_ = entries.pattern;
        return entries;
    }
    MatrixPointer<T> quick_copy() const override {
        return std::make_shared<AutomaticImpl>(*this, whole_layout().clone());
    }
    MatrixPointer<Single<T>> rounded_copy() const override {
        auto copy = std::make_shared<AutomaticImpl<Single<T>>>(*this, whole_layout().rounded());
        copy->rounded_at_ = generation();
        return copy;
    }
    bool round_into(MatrixImpl<Single<T>>& copy) const override {
        auto* to = dynamic_cast<AutomaticImpl<Single<T>>*>(&copy);
        if (to == nullptr || to->rounded_at_ != generation() || to->generation() > 0 ||
            to->transposed_)
            return false;
        whole_layout().round_into(to->plain_.writable_layout());
        ++copy.stamps.values;
        return true;
    }
    void over_rows(const RowPass<T>& pass) const override { whole_layout().over_rows(pass); }
    /// A complex matrix may be mirrored without its conjugates.
    bool is_known_hermitian(Index diagonal_entries) const override {
        return !is_complex<T> && 2 * layout().mirrored() + diagonal_entries == entries();
    }
    void copy_diagonal(const View<T>& diagonal) const override {
        whole_layout().copy_diagonal(diagonal);
    }
    void write_values(const Number<T>* values) override {
        is_torn_ = true;
        plain_.store_values(values);
        if (transposed_) {
            transposed_->store_values(
                Ordering<T>::arrange(this->device(), transposing_, values).data());
        }
        is_torn_ = false;
    }
    void replace(Csr<T>&& source) override {
        const Index entries = source.pattern->entries();
        replaced_at_ = revision() + 1;
        plain_ = Orientation<T>(std::move(source), asked_, forced_);
        entries_ = entries;
        is_torn_ = false;
        transposed_.reset();
        decoded_.reset();
        this->note_new_pattern();
    }

    void prepare(Op op, Index columns) override {
        require_whole();
        if (op != Op::none && !transposed_) {
            Csr<T> rows = csr();
            Assembly assembly = transposed(*rows.pattern);
            rows.pattern = std::move(assembly.pattern);
            rows.values = Ordering<T>::arrange(this->device(), assembly.order, rows.values.data());
            transposed_.emplace(std::move(rows), asked_, forced_);
            transposing_ = std::move(assembly.order);
        }
        oriented(op).prepare(columns);
    }
    void apply(const Product<T>& product) override {
        oriented(product.op).multiply(Operands<T>::of(product));
    }
    bool has_residual(Op /*op*/) const override { return true; }
    void accurate_residual(const Residual<T>& residual) override {
        oriented(residual.op).layout().accurate_residual(residual);
    }
    bool fuses_relaxation() const override { return true; }
    void relax(const Relaxation<T>& relaxation, const View<const T>& x, const View<T>& y) override {
        plain_.multiply(Operands<T>::relaxing(relaxation, x, y));
    }
    void apply_and_dot(const View<const T>& x, const View<T>& y, const View<const T>& w,
                       const View<T>& dots) override {
        const auto operands = Operands<T>::with_dot(x, y, w, dots);
        if (!layout().fuses_dot(operands)) return OperatorImpl<T>::apply_and_dot(x, y, w, dots);
        plain_.multiply(operands);
    }

private:
    template <Scalar>
    friend class AutomaticImpl;

    const Layout<T>& layout() const { return plain_.layout(); }
    void require_whole() const {
        if (is_torn_)
            refuse(
                "the matrix holds only a part of its new values, since set_values failed; "
                "call it again");
    }
    const Layout<T>& whole_layout() const {
        require_whole();
        return layout();
    }
    Index generation() const { return replaced_at_ + plain_.generation(); }
    Orientation<T>& oriented(Op op) { return op == Op::none ? plain_ : *transposed_; }
    std::size_t transposed_bytes() const {
        return transposed_ ? transposed_->layout().bytes() + transposing_.bytes() : 0;
    }

    Format asked_;
    bool forced_;
    Index entries_;
    Orientation<T> plain_;
    /// Made at the first transposed product, with the order that carries new values over to it.
    std::optional<Orientation<T>> transposed_;
    InputOrder transposing_;
    Index replaced_at_ = 0;
    /// New values are written in place, and memory can run out after that has begun.
    bool is_torn_ = false;
    /// Of a rounded copy: the generation that its source had.
    std::optional<Index> rounded_at_;
    /// While a set-up holds on to the pattern, it need not be decoded again.
    mutable std::weak_ptr<const Pattern> decoded_;
};

}  // namespace

template <Scalar T>
MatrixPointer<T> make_sliced(Csr<T> csr) {
    return make_automatic(std::move(csr), Format::sliced);
}

template <Scalar T>
MatrixPointer<T> make_automatic(Csr<T> csr, Format format, bool forced) {
    return std::make_shared<AutomaticImpl<T>>(std::move(csr), format, forced);
}

#define KRYLITH_INSTANTIATE(T)                     \
    template MatrixPointer<T> make_sliced(Csr<T>); \
    template MatrixPointer<T> make_automatic(Csr<T>, Format, bool);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
