#include "formats/distributed/distributed_matrix.hpp"

#include "formats/distributed/halo.hpp"

namespace krylith::detail {

template <Scalar T>
auto DistributedMatrix<T>::split(DistributedCsr<T> entries, const MatrixMaker<T>& make_block)
    -> OwnRows {
    const Space range = entries.range(), domain = entries.known_columns.space();
    const Device& device = range.device();
    const std::vector<ForeignEntry> foreign = entries.shape().off_process();
    std::vector<Index> rows, positions;
    for (const ForeignEntry& entry : foreign) {
        if (rows.empty() || rows.back() != entry.row) rows.push_back(entry.row);
        positions.push_back(entry.position);
    }
    OffProcessPlaces places{{device, rows}, {device, positions}};
    const Overlap columns(domain, columns_of(foreign));
    RawCsr off_process = select_entries(
        *entries.pattern, {entries.values.data(), sizeof(T)}, entries.known_rows.counted_from_own(),
        entries.known_columns.numbering(), {},
        Numbering::listed(places.rows.data(), std::ssize(rows)),
        Numbering::listed(columns.numbering().ghosts, columns.numbering().ghost_count));
    entries = std::move(entries).within(Overlap(range), Overlap(domain));
    return {Matrix<T>(make_block(std::move(entries))),
            Matrix<T>(make_for_own_use<T>(
                {off_process.pattern, Values<T>(std::move(off_process.values))})),
            std::move(places), Overlap(range), columns};
}

template <Scalar T>
DistributedMatrix<T>::DistributedMatrix(DistributedCsr<T> entries, const MatrixMaker<T>& make_block)
    : DistributedMatrix(split(std::move(entries), make_block)) {}

template <Scalar T>
DistributedMatrix<T>::DistributedMatrix(OwnRows own)
    : OperatorImpl<T>(own.rows.space(), own.columns.space()),
      own_(std::move(own)),
      halo_(own_.columns.halo()),
      entries_(sum_over(this->range(), own_entries())),
      most_ghosts_(largest_over(this->range(), halo_size())),
      partial_sums_(Space(this->device(), own_.off_process.rows())),
      off_process_sums_(this->device()) {}

template <Scalar T>
std::shared_ptr<DistributedMatrix<T>> DistributedMatrix<T>::quick_copy() const {
    const MatrixPointer<T> block = storage_of(own_.block).quick_copy();
    if (holds_anywhere(this->range(), block == nullptr)) return nullptr;
    return std::shared_ptr<DistributedMatrix>(new DistributedMatrix(
        OwnRows{Matrix<T>(block),
                Matrix<T>(make_for_own_use(storage_of(own_.off_process).csr())),
                {own_.places.rows.clone(), own_.places.positions.clone()},
                own_.rows,
                own_.columns}));
}

template <Scalar T>
DistributedCsr<T> DistributedMatrix<T>::csr(bool with_block) const {
    Csr<T> rows = storage_of(with_block ? own_.block : own_.off_process).csr();
    if (!with_block) {
        const Numbering known = own_.columns.numbering();
        RawCsr placed =
            select_entries(*rows.pattern, {rows.values.data(), sizeof(T)},
                           Numbering::listed(own_.places.rows.data(), rows.pattern->rows),
                           Numbering::listed(known.ghosts, known.ghost_count), {},
                           Numbering::whole(own_.rows.size()), known);
        rows = {placed.pattern, Values<T>(std::move(placed.values))};
    } else if (halo_size() > 0) {
        rows = OffProcessPasses<T>::join(rows, storage_of(own_.off_process).csr(), own_.places,
                                         own_.columns);
    }
    return {std::move(rows), own_.rows, own_.columns};
}

template <Scalar T>
void DistributedMatrix<T>::store_values(const kernels::Number<T>* values, IndexPointer first) {
    const Values<T> block(this->device(), own_.block.entries()),
        off_process(this->device(), own_.off_process.entries());
    OffProcessPasses<T>::deal(values, first, own_.places, block, off_process);
    // The block's stamps stand for the whole matrix, so even an empty one is written.
    storage_of(own_.block).store_values(block.data());
    if (off_process.size() > 0) storage_of(own_.off_process).store_values(off_process.data());
}

template <Scalar T>
std::string DistributedMatrix<T>::describe() const {
    return text("matrix of ", entries_, " entries on ", rank_count(this->range()), " ranks",
                is_alone() ? "" : text(" with up to ", most_ghosts_, " ghosts each"));
}

template <Scalar T>
std::size_t DistributedMatrix<T>::stored_bytes() const {
    return own_.block.stored_bytes() + own_.off_process.stored_bytes() + own_.places.rows.bytes() +
           own_.places.positions.bytes() + own_.columns.bytes() + partial_sums_.bytes() +
           off_process_sums_.bytes();
}

template <Scalar T>
View<T> DistributedMatrix<T>::exchange_halo(const View<const T>& x,
                                            const std::function<void()>& meanwhile) {
    OffProcessPasses<T>::pick(x, halo_.given_rows(), halo_.given().view<T>(x.cols()));
    halo_.exchange(x.cols() * sizeof(T), false, meanwhile);
    return halo_.received().view<T>(x.cols());
}

template <Scalar T>
View<T> DistributedMatrix<T>::off_process_product(const View<const T>& x,
                                                  const std::function<void()>& meanwhile) {
    View<T> partial_sums = partial_sums_.get(x.cols());
    own_.off_process.apply(exchange_halo(x, meanwhile), partial_sums);
    return partial_sums;
}

template <Scalar T>
void DistributedMatrix<T>::relax(const Relaxation<T>& relaxation, const View<const T>& x,
                                 const View<T>& y) {
    const auto own_part = [&] {
        if (y.rows() > 0) storage_of(own_.block).relax(relaxation, x, y);
    };
    if (is_alone()) return own_part();
    OffProcessPasses<T>::relax(relaxation, off_process_product(x, std::cref(own_part)),
                               own_.places.rows.data(), y);
}

template <Scalar T>
void DistributedMatrix<T>::prepare(Op op, Index columns) {
    own_.block.prepare(op, columns);
    if (is_alone()) return;
    own_.off_process.prepare(op, columns);
    partial_sums_.reserve(columns);
    halo_.reserve(columns * sizeof(T));
}

template <Scalar T>
void DistributedMatrix<T>::prepare_residual(Op /*op*/, Index columns) {
    if (off_process_sums_.size() < own_.off_process.rows() * columns)
        off_process_sums_ =
            kernels::Array<RowSum<T>>(this->device(), own_.off_process.rows() * columns);
}

template <Scalar T>
void DistributedMatrix<T>::apply(const Product<T>& p) {
    if (is_alone()) return own_.block.apply(p.alpha, p.x, p.beta, p.y, p.op);
    if (p.op != Op::none) return apply_transposed(p);
    const View<const T> partial_sums =
        off_process_product(p.x, [&] { own_.block.apply(p.alpha, p.x, p.beta, p.y); });
    OffProcessPasses<T>::add(p.alpha, partial_sums, own_.places.rows.data(), p.y);
}

template <Scalar T>
void DistributedMatrix<T>::apply_and_dot(const View<const T>& x, const View<T>& y,
                                         const View<const T>& w, const View<T>& dots) {
    if (is_alone()) return own_.block.apply_and_dot(x, y, w, dots);
    const View<const T> partial_sums =
        off_process_product(x, [&] { own_.block.apply_and_dot(x, y, w, dots); });
    OffProcessPasses<T>::add_and_dot(partial_sums, own_.places.rows.data(), y, w, dots);
}

template <Scalar T>
void DistributedMatrix<T>::accurate_residual(const Residual<T>& wanted) {
    Residual<T> residual = wanted;
    if (!is_alone()) {
        residual.off_process_rows = own_.places.rows.data();
        residual.off_process_count = own_.off_process.rows();
        residual.off_process_sums = off_process_sums_.data();
        const View<const T> x(Unchecked{}, this->device(),
                              reinterpret_cast<const T*>(wanted.x.data), this->domain().rows(),
                              wanted.columns, wanted.x.row_stride, wanted.x.col_stride);
        storage_of(own_.off_process)
            .accurate_residual({.x = exchange_halo(x, [] {}),
                                .rows = own_.off_process.rows(),
                                .columns = wanted.columns,
                                .boosts = wanted.boosts,
                                .later = off_process_sums_.data()});
    }
    storage_of(own_.block).accurate_residual(residual);
}

/// The off-process block's part of the sums goes back the way that the halo comes.
template <Scalar T>
void DistributedMatrix<T>::apply_transposed(const Product<T>& p) {
    const Index columns = p.x.cols();
    const View<T> partial_sums = partial_sums_.get(columns), terms = halo_.given().view<T>(columns);
    OffProcessPasses<T>::pick(p.x, own_.places.rows.data(), partial_sums);
    own_.off_process.apply(partial_sums, halo_.received().view<T>(columns), p.op);
    const auto own_part = [&] { own_.block.apply(p.alpha, p.x, p.beta, p.y, p.op); };
    halo_.exchange(columns * sizeof(T), true, std::cref(own_part));
    // Several neighbours may add to one row, so they take turns.
    for (const Halo::Run& run : halo_.given().runs) {
        OffProcessPasses<T>::add(p.alpha, terms.block(run.first, 0, run.count, columns),
                                 halo_.given_rows() + run.first, p.y);
    }
}

KRYLITH_INSTANTIATE_CLASS(DistributedMatrix);

}  // namespace krylith::detail
