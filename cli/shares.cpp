#include "cli/shares.hpp"

#include <krylith/eigen/convert.hpp>
#if KRYLITH_WITH_MPI
#include <krylith/eigen/mpi.hpp>
#endif

#include "cli/generate.hpp"
#include "cli/world.hpp"

namespace krylith::cli {

#if KRYLITH_WITH_MPI
template <Scalar T>
HostMatrix<T> load_own_rows(Input& input, int unknowns) {
    const int rank = World::rank(), size = World::size();
    if (input.generator() && !input.is_dense())
        return generate_sparse<T>(*input.generator(),
                                  equal_share(*input.generator(), rank, size, unknowns));
    const HostMatrix<T> whole = to_eigen(input.load<T>(Device::host(), Format::csr)());
    const auto starts = mpi::balanced_partition({whole.outerIndexPtr(), whole.rows() + 1}, size);
    const auto cut = [&](int part) {
        return part == size ? whole.rows() : starts[part] - starts[part] % std::max(unknowns, 1);
    };
    return whole.middleRows(cut(rank), cut(rank + 1) - cut(rank));
}

template <Scalar T>
Share<T> distributed_rows(const Device& device, const HostMatrix<T>& own, Format format) {
    const auto convert = [ranks = mpi::Communicator(MPI_COMM_WORLD, device),
                          format](const HostMatrix<T>& rows) {
        return to_device(ranks, rows, {.format = format});
    };
    const auto A = convert(own);
    Share<T> share(A, A.block().format());
    share.on_same_ranks = convert;
    return share;
}

#define KRYLITH_INSTANTIATE_DISTRIBUTED(T)             \
    template HostMatrix<T> load_own_rows(Input&, int); \
    template Share<T> distributed_rows(const Device&, const HostMatrix<T>&, Format);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE_DISTRIBUTED)
#endif

template <Scalar T>
std::function<Share<T>()> load_share(Input& input, const Device& device, const Settings& settings) {
    if constexpr (with_mpi) {
        if (World::size() > 1) {
            const auto own = std::make_shared<HostMatrix<T>>();
            load_own_rows<T>(input, unknowns_per_node(settings)).swap(*own);
            return [=, format = settings.format] { return distributed_rows(device, *own, format); };
        }
    }
    return input.load<T>(device, settings.format);
}

template <Scalar T>
Operator<T> load_like(Input& input, const Share<T>& A, const Settings& settings) {
    const Space rows = A.whole.range();
    const bool is_shared = !A.collected;
    Matrix<T> whole = input.load<T>(is_shared ? Device::host() : rows.device(),
                                    is_shared ? Format::csr : settings.format)();
    if (whole.rows() != rows.global_rows() || whole.cols() != whole.rows())
        detail::refuse(input.name(), " is ", whole.rows(), " x ", whole.cols(), "; expected ",
                       rows.global_rows(), " x ", rows.global_rows(), ", as the matrix is");
    if (!is_shared) return whole;
    return A.on_same_ranks(to_eigen(whole).middleRows(rows.first_row(), rows.rows()));
}

template <Scalar T>
HostBlock<T> gather_rows(const MultiVector<T>& x) {
#if KRYLITH_WITH_MPI
    HostBlock<T> whole(World::rank() == 0 ? x.space().global_rows() : 0, x.cols());
    mpi::gather(x, whole.data(), whole.rows());
    return whole;
#else
    return to_eigen(x);
#endif
}

template <Scalar T>
void write_gathered(const std::string& path, const MultiVector<T>& x) {
    if (!x.space().distribution()) return write_vectors(path, x);
    const HostBlock<T> whole = gather_rows(x);
    detail::together(x.space(), [&] {
        if (World::rank() == 0)
            write_vectors(path,
                          View<const T>(Device::host(), whole.data(), whole.rows(), whole.cols()));
    });
}

#define KRYLITH_INSTANTIATE(T)                                                             \
    template std::function<Share<T>()> load_share(Input&, const Device&, const Settings&); \
    template Operator<T> load_like(Input&, const Share<T>&, const Settings&);              \
    template HostBlock<T> gather_rows(const MultiVector<T>&);                              \
    template void write_gathered(const std::string&, const MultiVector<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::cli
