#include "formats/distributed/distributed_csr.hpp"

#include <numeric>

#include "formats/distributed/halo.hpp"
#include "formats/sparse/derived.hpp"
#include "formats/sparse/spgemm.hpp"

namespace krylith::detail {
namespace {

template <Scalar T>
RawValues raw_values(const Csr<T>& csr) {
    return {csr.values.data(), sizeof(T)};
}

template <Scalar T>
Csr<T> typed(RawCsr raw) {
    return {std::move(raw.pattern), Values<T>(std::move(raw.values))};
}

/// Rows on the host, with global columns.
struct TravellingRows {
    std::vector<Index> starts, columns;
    std::vector<char> values;
};

TravellingRows rows_for_others(const DistributedPattern& from, RawValues values, const Halo& halo) {
    RawCsr given = select_entries(*from.pattern, values, from.known_rows.counted_from_own(),
                                  from.known_columns.numbering(), {},
                                  Numbering::listed(halo.given_rows(), halo.given().size()),
                                  Numbering::whole(from.known_columns.space().global_rows()));
    return {given.pattern->offsets.to_host(), given.pattern->columns.to_host(),
            kernels::Array<char>(std::move(given.values)).to_host()};
}

TravellingRows swap_rows(const TravellingRows& given, std::size_t value_bytes, Halo& halo) {
    std::vector<Index> lengths(given.starts.size());
    std::adjacent_difference(given.starts.begin(), given.starts.end(), lengths.begin());
    TravellingRows received{std::vector<Index>(halo.received().size() + 1), {}, {}};
    halo.exchange_lists(lengths.data() + 1, {}, received.starts.data() + 1, {}, sizeof(Index));
    std::partial_sum(received.starts.begin(), received.starts.end(), received.starts.begin());
    received.columns.resize(received.starts.back());
    received.values.resize(received.starts.back() * value_bytes);
    halo.exchange_lists(given.columns.data(), given.starts, received.columns.data(),
                        received.starts, sizeof(Index));
    halo.exchange_lists(given.values.data(), given.starts, received.values.data(), received.starts,
                        value_bytes);
    return received;
}

std::pair<RawCsr, Overlap> fetch_rows(const DistributedPattern& from, RawValues values,
                                      const Overlap& rows, const std::optional<Overlap>& wanted) {
    const Device& device = rows.device();
    const TravellingRows received =
        swap_rows(rows_for_others(from, values, rows.halo()), values.bytes, rows.halo());
    const Overlap columns = wanted ? *wanted : from.known_columns.with(received.columns);
    const kernels::Array<Index> starts(device, received.starts), numbers(device, received.columns);
    const kernels::Array<char> bytes(device, received.values);
    const Numbering known = rows.numbering();
    const Index width = columns.space().global_rows();
    const RowSource ghosts{
        {known.ghost_count, width, {starts.data(), true}, {numbers.data(), true}},
        bytes.data(),
        Numbering::listed(known.ghosts, known.ghost_count),
        Numbering::whole(width)};
    return {select_entries(*from.pattern, values, from.known_rows.numbering(),
                           from.known_columns.numbering(), ghosts, known, columns.numbering()),
            columns};
}

std::pair<RawCsr, Overlap> localise(const Pattern& global, RawValues values, const Space& domain) {
    const Numbering rows = Numbering::whole(global.rows), whole = Numbering::whole(global.cols);
    const Overlap columns(domain,
                          columns_of(foreign_entries(global, 0, global.rows, whole, domain)));
    return {select_entries(global, values, rows, whole, {}, rows, columns.numbering()), columns};
}

}  // namespace

DistributedPattern DistributedPattern::from_global(std::shared_ptr<const Pattern> global,
                                                   const Overlap& rows, const Space& domain) {
    if (!rows.is_distributed()) return {std::move(global), rows, Overlap(domain)};
    const auto [local, columns] = localise(*global, {}, domain);
    return {local.pattern, rows, columns};
}

std::vector<ForeignEntry> DistributedPattern::off_process() const {
    if (!known_rows.is_distributed()) return {};
    return foreign_entries(*pattern, known_rows.first_own(), known_rows.space().rows(),
                           known_columns.numbering(), known_columns.space());
}

Index DistributedPattern::global_entries() const {
    if (!known_rows.is_distributed()) return pattern->entries();
    const Index first = known_rows.first_own(), end = first + known_rows.space().rows();
    return sum_over(known_rows.space(), pattern->offsets.read(end) - pattern->offsets.read(first));
}

Overlap DistributedPattern::rows_reaching_here() const {
    if (!known_rows.is_distributed()) return known_rows;
    const Space& range = known_rows.space();
    std::vector<std::vector<Index>> offers(rank_count(range));
    for (const ForeignEntry& entry : off_process()) {
        std::vector<Index>& offer = offers[owner_of(known_columns.space(), entry.column)];
        const Index row = range.first_row() + entry.row;
        if (offer.empty() || offer.back() != row) offer.push_back(row);
    }
    std::vector<Index> rows;
    for (const std::vector<Index>& offer : Network::of(range).swap_lists(std::move(offers)))
        rows.insert(rows.end(), offer.begin(), offer.end());
    return Overlap(range, std::move(rows), known_rows.node_size());
}

DistributedPattern DistributedPattern::over(const Overlap& rows,
                                            const std::optional<Overlap>& columns) const {
    if (!rows.is_distributed()) return {pattern, rows, columns.value_or(known_columns)};
    const auto [fetched, known] = fetch_rows(*this, {}, rows, columns);
    return {fetched.pattern, rows, known};
}

DistributedPattern DistributedPattern::transposed() const {
    const DistributedPattern own = over(rows_reaching_here(), known_columns.own_only());
    return {detail::transposed(*own.pattern).pattern, own.known_columns, own.known_rows};
}

template <Scalar T>
DistributedCsr<T> DistributedCsr<T>::serial(Csr<T> csr) {
    const Pattern& shape = *csr.pattern;
    return {std::move(csr), Overlap(Space(shape.device(), shape.rows)),
            Overlap(Space(shape.device(), shape.cols))};
}

template <Scalar T>
DistributedCsr<T> DistributedCsr<T>::from_global(Csr<T> global, const Overlap& rows,
                                                 const Space& domain) {
    if (!rows.is_distributed()) return {std::move(global), rows, Overlap(domain)};
    auto [local, columns] = localise(*global.pattern, raw_values(global), domain);
    return {typed<T>(std::move(local)), rows, columns};
}

template <Scalar T>
DistributedCsr<T> DistributedCsr<T>::ones_on(const DistributedPattern& shape) {
    Csr<T> ones{shape.pattern, Values<T>(shape.pattern->device(), shape.pattern->entries())};
    fill(ones.values_as_column(), 1);
    return {std::move(ones), shape.known_rows, shape.known_columns};
}

template <Scalar T>
DistributedCsr<T> DistributedCsr<T>::picking(const Space& domain, std::span<const Index> picked) {
    const Overlap rows(space_beside(domain, std::ssize(picked)));
    std::vector<Index> offsets(picked.size() + 1);
    std::iota(offsets.begin(), offsets.end(), 0);
    const Assembly assembly =
        assemble(domain.device(), {IndexInput::Form::csr, std::ssize(picked), domain.global_rows(),
                                   offsets, picked, std::ssize(picked), 0, Memory::host});
    return ones_on(DistributedPattern::from_global(assembly.pattern, rows, domain));
}

template <Scalar T>
DistributedCsr<T> DistributedCsr<T>::product(const DistributedCsr& A, const DistributedCsr& B,
                                             RowLengths& lengths) {
    const DistributedCsr needed = B.borrowed().over(A.known_columns);
    return {Spgemm<T>::multiply(LeftFactor<T>::of(A), needed, lengths), A.known_rows,
            needed.known_columns};
}

template <Scalar T>
DistributedCsr<T> DistributedCsr<T>::sum(T alpha, const DistributedCsr& A, T beta,
                                         const DistributedCsr& B) {
    const Overlap rows = A.known_rows.own_only(),
                  columns = A.known_columns.with(B.known_columns.ghosts());
    return {Spgemm<T>::add(alpha, A.borrowed().within(rows, columns), beta,
                           B.borrowed().within(rows, columns)),
            rows, columns};
}

template <Scalar T>
DistributedCsr<T> DistributedCsr<T>::within(const Overlap& rows, const Overlap& columns) && {
    if (!rows.is_distributed()) return {{this->pattern, std::move(this->values)}, rows, columns};
    return {typed<T>(select_entries(*this->pattern, raw_values(*this), known_rows.numbering(),
                                    known_columns.numbering(), {}, rows.numbering(),
                                    columns.numbering())),
            rows, columns};
}

template <Scalar T>
DistributedCsr<T> DistributedCsr<T>::over(const Overlap& rows,
                                          const std::optional<Overlap>& columns) && {
    if (!rows.is_distributed())
        return std::move(*this).within(rows, columns.value_or(known_columns));
    auto [fetched, known] = fetch_rows(shape(), raw_values(*this), rows, columns);
    return {typed<T>(std::move(fetched)), rows, known};
}

template <Scalar T>
DistributedCsr<T> DistributedCsr<T>::own_columns() && {
    const Overlap rows = shape().rows_reaching_here(), columns = known_columns.own_only();
    return std::move(*this).over(rows, columns);
}

template <Scalar T>
DistributedCsr<T> DistributedCsr<T>::with_neighbours(int node_size) && {
    const Overlap known = Overlap(range(), shape().rows_reaching_here().ghosts(), node_size)
                              .with(columns_of(shape().off_process()));
    return std::move(*this).over(known, known);
}

template <Scalar T>
DistributedCsr<T> DistributedCsr<T>::deepened() && {
    const Overlap known = shape().over(known_rows).known_columns;
    return std::move(*this).over(known, known);
}

template <Scalar T>
DistributedCsr<T> DistributedCsr<T>::adjoint() const {
    const DistributedCsr own = borrowed().own_columns();
    return {Derived<T>::adjoint_of(own), own.known_columns, own.known_rows};
}

KRYLITH_INSTANTIATE_CLASS(DistributedCsr);

}  // namespace krylith::detail
