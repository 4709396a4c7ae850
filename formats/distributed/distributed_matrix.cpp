#include "formats/distributed/distributed_matrix.hpp"

#include "device/build.hpp"
#include "formats/distributed/halo.hpp"

namespace krylith::detail {

template <Scalar T>
auto SpreadMatrix<T>::split(SpreadCsr<T> entries, const MatrixMaker<T>& make_block) -> OwnRows {
    const Space range = entries.range(), domain = entries.known_columns.space();
    const Device& device = range.device();
    const std::vector<ForeignEntry> foreign = entries.shape().border();
    std::vector<Index> rows, positions;
    for (const ForeignEntry& entry : foreign) {
        if (rows.empty() || rows.back() != entry.row) rows.push_back(entry.row);
        positions.push_back(entry.position);
    }
    BorderPlaces places{{device, rows}, {device, positions}};
    const Overlap columns(domain, columns_of(foreign));
    RawCsr border = select_entries(
        *entries.pattern, {entries.values.data(), sizeof(T)}, entries.known_rows.counted_from_own(),
        entries.known_columns.numbering(), {},
        Numbering::listed(places.rows.data(), std::ssize(rows)),
        Numbering::listed(columns.numbering().ghosts, columns.numbering().ghost_count));
    entries = std::move(entries).within(Overlap(range), Overlap(domain));
    return {Matrix<T>(make_block(std::move(entries))),
            Matrix<T>(make_for_own_use<T>({border.pattern, Values<T>(std::move(border.values))})),
            std::move(places), Overlap(range), columns};
}

template <Scalar T>
SpreadMatrix<T>::SpreadMatrix(SpreadCsr<T> entries, const MatrixMaker<T>& make_block)
    : SpreadMatrix(split(std::move(entries), make_block)) {}

template <Scalar T>
SpreadMatrix<T>::SpreadMatrix(OwnRows own)
    : OperatorImpl<T>(own.rows.space(), own.columns.space()),
      own_(std::move(own)),
      halo_(own_.columns.halo()),
      entries_(sum_over(this->range(), own_entries())),
      most_ghosts_(largest_over(this->range(), halo_size())),
      on_border_(Space(this->device(), own_.border.rows())),
      border_sums_(this->device()) {}

template <Scalar T>
std::shared_ptr<SpreadMatrix<T>> SpreadMatrix<T>::quick_copy() const {
    const MatrixPointer<T> block = storage_of(own_.block).quick_copy();
    if (holds_anywhere(this->range(), block == nullptr)) return nullptr;
    return std::shared_ptr<SpreadMatrix>(
        new SpreadMatrix(OwnRows{Matrix<T>(block),
                                 Matrix<T>(make_for_own_use(storage_of(own_.border).csr())),
                                 {own_.places.rows.clone(), own_.places.positions.clone()},
                                 own_.rows,
                                 own_.columns}));
}

template <Scalar T>
SpreadCsr<T> SpreadMatrix<T>::csr() const {
    Csr<T> rows = storage_of(own_.block).csr();
    if (halo_size() > 0)
        rows =
            BorderPasses<T>::join(rows, storage_of(own_.border).csr(), own_.places, own_.columns);
    return {std::move(rows), own_.rows, own_.columns};
}

template <Scalar T>
void SpreadMatrix<T>::store_values(const kernels::Number<T>* values, IndexPointer first) {
    const Values<T> block(this->device(), own_.block.entries()),
        border(this->device(), own_.border.entries());
    BorderPasses<T>::deal(values, first, own_.places, block, border);
    // The block's stamps stand for the whole matrix, so even an empty one is written.
    storage_of(own_.block).store_values(block.data());
    if (border.size() > 0) storage_of(own_.border).store_values(border.data());
}

template <Scalar T>
std::string SpreadMatrix<T>::describe() const {
    return text("matrix of ", entries_, " entries on ", rank_count(this->range()), " ranks",
                is_alone() ? "" : text(" with up to ", most_ghosts_, " ghosts each"));
}

template <Scalar T>
std::size_t SpreadMatrix<T>::stored_bytes() const {
    return own_.block.stored_bytes() + own_.border.stored_bytes() + own_.places.rows.bytes() +
           own_.places.positions.bytes() + own_.columns.bytes() + on_border_.bytes() +
           border_sums_.bytes();
}

template <Scalar T>
View<T> SpreadMatrix<T>::exchange_halo(const View<const T>& x,
                                       const std::function<void()>& meanwhile) {
    BorderPasses<T>::pick(x, halo_.given_rows(), halo_.given().view<T>(x.cols()));
    halo_.exchange(x.cols() * sizeof(T), false, meanwhile);
    return halo_.received().view<T>(x.cols());
}

template <Scalar T>
View<T> SpreadMatrix<T>::border_product(const View<const T>& x,
                                        const std::function<void()>& meanwhile) {
    View<T> on_border = on_border_.get(x.cols());
    own_.border.apply(exchange_halo(x, meanwhile), on_border);
    return on_border;
}

template <Scalar T>
void SpreadMatrix<T>::relax(const Relaxation<T>& relaxation, const View<const T>& x,
                            const View<T>& y) {
    const auto own_part = [&] {
        if (y.rows() > 0) storage_of(own_.block).relax(relaxation, x, y);
    };
    if (is_alone()) return own_part();
    BorderPasses<T>::relax(relaxation, border_product(x, std::cref(own_part)),
                           own_.places.rows.data(), y);
}

template <Scalar T>
void SpreadMatrix<T>::prepare(Op op, Index columns) {
    own_.block.prepare(op, columns);
    if (is_alone()) return;
    own_.border.prepare(op, columns);
    on_border_.reserve(columns);
    halo_.reserve(columns * sizeof(T));
}

template <Scalar T>
void SpreadMatrix<T>::prepare_residual(Op /*op*/, Index columns) {
    if (border_sums_.size() < own_.border.rows() * columns)
        border_sums_ = kernels::Array<RowSum<T>>(this->device(), own_.border.rows() * columns);
}

template <Scalar T>
void SpreadMatrix<T>::apply(const Product<T>& p) {
    if (is_alone()) return own_.block.apply(p.alpha, p.x, p.beta, p.y, p.op);
    if (p.op != Op::none) return apply_transposed(p);
    const View<const T> on_border =
        border_product(p.x, [&] { own_.block.apply(p.alpha, p.x, p.beta, p.y); });
    BorderPasses<T>::add(p.alpha, on_border, own_.places.rows.data(), p.y);
}

template <Scalar T>
void SpreadMatrix<T>::apply_and_dot(const View<const T>& x, const View<T>& y,
                                    const View<const T>& w, const View<T>& dots) {
    if (is_alone()) return own_.block.apply_and_dot(x, y, w, dots);
    const View<const T> on_border =
        border_product(x, [&] { own_.block.apply_and_dot(x, y, w, dots); });
    BorderPasses<T>::add_and_dot(on_border, own_.places.rows.data(), y, w, dots);
}

template <Scalar T>
void SpreadMatrix<T>::accurate_residual(const Residual<T>& wanted) {
    Residual<T> residual = wanted;
    if (!is_alone()) {
        residual.border_rows = own_.places.rows.data();
        residual.border_count = own_.border.rows();
        residual.border_sums = border_sums_.data();
        const View<const T> x(Unchecked{}, this->device(),
                              reinterpret_cast<const T*>(wanted.x.data), this->domain().rows(),
                              wanted.columns, wanted.x.row_stride, wanted.x.col_stride);
        storage_of(own_.border)
            .accurate_residual({.x = exchange_halo(x, [] {}),
                                .rows = own_.border.rows(),
                                .columns = wanted.columns,
                                .boosts = wanted.boosts,
                                .later = border_sums_.data()});
    }
    storage_of(own_.block).accurate_residual(residual);
}

/// The border's part of the sums goes back the way that the halo comes.
template <Scalar T>
void SpreadMatrix<T>::apply_transposed(const Product<T>& p) {
    const Index columns = p.x.cols();
    const View<T> on_border = on_border_.get(columns), terms = halo_.given().view<T>(columns);
    BorderPasses<T>::pick(p.x, own_.places.rows.data(), on_border);
    own_.border.apply(on_border, halo_.received().view<T>(columns), p.op);
    const auto own_part = [&] { own_.block.apply(p.alpha, p.x, p.beta, p.y, p.op); };
    halo_.exchange(columns * sizeof(T), true, std::cref(own_part));
    // Several neighbours may add to one row, so they take turns.
    for (const Halo::Run& run : halo_.given().runs) {
        BorderPasses<T>::add(p.alpha, terms.block(run.first, 0, run.count, columns),
                             halo_.given_rows() + run.first, p.y);
    }
}

KRYLITH_INSTANTIATE_CLASS(SpreadMatrix);

}  // namespace krylith::detail
