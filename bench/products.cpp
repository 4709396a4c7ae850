#include "bench/products.hpp"

#include <fmt/format.h>

#include <krylith/composite.hpp>
#include <krylith/eigen/convert.hpp>
#include <krylith/formats/traffic.hpp>

#include "bench/eigen_baseline.hpp"
#include "bench/reference.hpp"
#include "bench/vendor.hpp"

namespace krylith::bench {

template <Scalar T>
void ProductBench<T>::run_sparse(const HostMatrix<T>& host, Format wanted,
                                 const std::optional<Operator<T>>& own) {
    const CsrMatrix<T> csr(to_device(device_, host, Format::csr));
    const CsrArrays<T> arrays{host.rows(),
                              host.cols(),
                              {host.outerIndexPtr(), host.rows() + 1},
                              {host.innerIndexPtr(), host.nonZeros()},
                              {host.valuePtr(), static_cast<std::size_t>(host.nonZeros())}};
    for (const Index columns : options_.columns) {
        std::vector<Contender<T>> contenders;
        if (own) contenders.push_back(users(*own));
        for (const Format format : {Format::automatic, Format::tiles, Format::sliced, Format::csr,
                                    Format::ell, Format::dense}) {
            const bool asked = wanted == Format::automatic
                                   ? format != Format::dense && format != Format::tiles
                                   : format == wanted;
            // On the host, the automatic format is the sliced one.
            if (!asked || (format == Format::automatic && !device_.is_cuda())) continue;
            contenders.push_back(
                ours(format, contenders.empty() ? Role::ours : Role::other,
                     [&, format] { return to_device(device_, csr.arrays(), format); }));
        }
        if (columns > 1) contenders.push_back(on_row_major_vectors(contenders.front()));
        if (!device_.is_cuda()) {
            contenders.push_back(eigen_contender(host, options_.op));
        } else if constexpr (with_cuda) {
            for (auto& baseline : cusparse_contenders(arrays, csr, options_.op, columns))
                contenders.push_back(std::move(baseline));
        }
        race(columns == 1 ? "spmv" : fmt::format("spmm{}", columns), host, host.nonZeros(), columns,
             contenders);
    }
}

template <Scalar T>
void ProductBench<T>::run_dense(const HostBlock<T>& host) {
    const DenseMatrix<T> dense = to_device(device_, host);
    for (const Index columns : options_.columns) {
        std::vector<Contender<T>> contenders{
            ours(Format::dense, Role::ours, [&] { return Matrix<T>(dense); })};
        if (!device_.is_cuda()) {
            contenders.push_back(eigen_contender(host, options_.op));
        } else if constexpr (with_cuda) {
            contenders.push_back(cublas_contender(dense, options_.op, columns));
        }
        race(columns == 1 ? "gemv" : fmt::format("gemm{}", columns), host, host.size(), columns,
             contenders);
    }
}

template <Scalar T>
Contender<T> ProductBench<T>::users(const Operator<T>& own) const {
    return {detail::name_of(own), Role::ours,
            [own, op = options_.op](const View<const T>& x, const View<T>& y) {
                own.prepare(op, x.cols());
                return ReadyProduct<T>{[=] { own.apply(x, y, op); },
                                       static_cast<Index>(own.stored_bytes())};
            }};
}

template <Scalar T>
Contender<T> ProductBench<T>::ours(Format format, Role role,
                                   const std::function<Matrix<T>()>& make) const {
    return {std::string("krylith ") + to_string(format), role,
            [=, op = options_.op](const View<const T>& x, const View<T>& y) {
                std::optional<Matrix<T>> A;
                double seconds = 0;
                // The first round also loads the kernels and grows the memory pool.
                for (int round = 0; round < 2; ++round) {
                    A.reset();
                    seconds =
                        wall_seconds(x.device(), [&] { A.emplace(make()).prepare(op, x.cols()); });
                    // What the automatic format puts off is set-up too.
                    for (Index k = 0; format == Format::automatic && k < detail::products_for_tiles;
                         ++k)
                        A->apply(x, y, op);
                    seconds += wall_seconds(x.device(), [&] { A->prepare(op, x.cols()); });
                }
                return ReadyProduct<T>{[matrix = *A, op, x, y] { matrix.apply(x, y, op); },
                                       static_cast<Index>(A->stored_bytes()),
                                       seconds,
                                       {},
                                       static_cast<Index>(detail::product_bytes(*A, op))};
            }};
}

template <Scalar T>
template <class Host>
void ProductBench<T>::race(const std::string& task, const Host& host, Index entries, Index columns,
                           const std::vector<Contender<T>>& contenders) {
    if (entries == 0) detail::refuse(options_.name, " has no entries, so there is nothing to time");
    MultiVector<T> x(device_, options_.op == Op::none ? host.cols() : host.rows(), columns);
    detail::Algebra<T>::fill_randomly(x);
    if constexpr (is_complex<T>) {
        MultiVector<T> imaginary = zeros_like(x);
        detail::Algebra<T>::fill_randomly(imaginary, 1);
        axpby(T(0, 1), imaginary, 1, x);
    }
    const HostBlock<T> host_x = to_eigen(x);
    const Reference<T> reference = reference_product(host, options_.op, host_x);
    const MultiVector<T> expected = to_multivector(device_, reference.y);
    const MultiVector<T> weights = to_multivector(device_, reference.weights);
    MultiVector<T> y = zeros_like(expected);
    const auto is_right = [&] {
        axpby(-1, expected, 1, y);
        multiply_elementwise(weights, y, y);
        const auto errors = norm(y, Norm::infinity);
        return std::all_of(errors.begin(), errors.end(), [](Real<T> error) { return error <= 1; });
    };

    for (const Contender<T>& contender : contenders) {
        results_.announce(fmt::format("{}, {}: {}", options_.name, task, contender.method));
        Result result{options_.name, task, contender.method, contender.role};
        fill(y, std::numeric_limits<Real<T>>::quiet_NaN());
        try {
            const ReadyProduct<T> ready = contender.set_up(x, y);
            result.timing = time_calls(device_, ready.multiply);
            if (ready.deliver) ready.deliver();
            result.flops = (is_complex<T> ? 8 : 2) * static_cast<double>(entries * columns);
            result.setup_seconds = ready.setup_seconds;
            // A format of the user's need not say what it stores.
            if (ready.bytes > 0) {
                result.bytes = ready.bytes;
                result.traffic = ready.read_bytes.value_or(ready.bytes) +
                                 (x.rows() + y.rows()) * columns * Index{sizeof(T)};
            }
            if (!is_right()) {
                result.timing.reset();
                result.note = wrong_result;
            }
        } catch (const Error& error) {
            if (error.kind() == Error::Kind::device || contender.role == Role::ours) throw;
            result.note =
                error.kind() == Error::Kind::out_of_memory ? "out of memory" : error.what();
        }
        results_.add(std::move(result));
    }
}

KRYLITH_INSTANTIATE_CLASS(ProductBench);

}  // namespace krylith::bench
