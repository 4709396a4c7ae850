#include <krylith/algebra.hpp>

#include <algorithm>

#include <krylith/kernels.hpp>

#include "vectors/blend.hpp"
#include "vectors/residual.hpp"

namespace krylith {

using namespace kernels;

struct RowList::Impl {
    Array<Index> rows;
    Index largest;
    std::optional<Index> repeated;
};

RowList::RowList(const Device& device, std::span<const Index> rows) : size_(std::ssize(rows)) {
    std::vector<Index> sorted(rows.begin(), rows.end());
    std::sort(sorted.begin(), sorted.end());
    if (!sorted.empty() && sorted.front() < 0) {
        detail::refuse("RowList: row ", sorted.front(), " is out of range; expected 0 or more");
    }
    const auto twin = std::adjacent_find(sorted.begin(), sorted.end());
    impl_ =
        std::make_shared<Impl>(Impl{Array<Index>(device, rows), sorted.empty() ? -1 : sorted.back(),
                                    twin == sorted.end() ? std::nullopt : std::optional(*twin)});
}

namespace detail {
namespace {

template <class T>
struct FillWith {
    Number<T> value;
    Elements<T> y;
    KRYLITH_FUNCTION void operator()(Index i, Index j) const { y(i, j) = value; }
};

/// Null row lists stand for 0, 1, 2, ...
template <class T>
struct CopyRows {
    Elements<const T> x;
    Elements<T> y;
    const Index* from = nullptr;
    const Index* to = nullptr;
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        y(to != nullptr ? to[i] : i, j) = x(from != nullptr ? from[i] : i, j);
    }
};

template <class T>
struct FillRandomly {
    Elements<T> y;
    std::uint64_t start;

    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        y(i, j) = static_cast<Real<T>>(
            static_cast<double>(scramble(start + (j << 40) + i) >> 40) * 0x1p-24 - 0.5);
    }
};

template <class T>
struct WeighRows {
    Elements<const T> x;
    double usual;
    Elements<T> weights;
    KRYLITH_FUNCTION void operator()(Index i) const {
        const double size = magnitude(x(i, 0)) + magnitude(x(i, 1));
        weights(i) = static_cast<Real<T>>(1 / std::sqrt(size != 0 ? size : usual));
    }
};

template <class T>
struct IdentityResidual {
    Residual<T> residual;
    KRYLITH_FUNCTION bool begin(Index j) const { return residual.wants(j); }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        RowSum<T> sum{};
        residual.subtract(sum, 1, i, i, j);
        residual.finish(i, j, sum);
    }
};

template <class T>
struct Axpby {
    Blend<T> blend;
    Elements<const T> x;
    Elements<T> y;
    KRYLITH_FUNCTION bool begin(Index /*j*/) { return blend.load(); }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const { blend.store(x(i, j), y(i, j)); }
};

template <class T>
struct ScaleOutput {
    Blend<T> blend;
    Elements<T> y;
    KRYLITH_FUNCTION bool begin(Index /*j*/) { return blend.load(); }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const { blend.store(0, y(i, j)); }
};

template <class T>
struct Conjugate {
    Elements<T> y;
    KRYLITH_FUNCTION void operator()(Index i, Index j) const { y(i, j) = conj(y(i, j)); }
};

template <class T>
struct Multiply {
    Elements<const T> a, x;
    Elements<T> y;
    KRYLITH_FUNCTION void operator()(Index i, Index j) const { y(i, j) = a(i, j) * x(i, j); }
};

/// An input of an elementwise pass: the output itself, or apart from it.
template <class T>
void require_input(const char* call, const char* argument, const View<const T>& x, const View<T>& y,
                   Index cols) {
    require_operand(call, argument, x, y.device(), y.rows(), cols);
    const bool same = x.data() == y.data() && x.cols() == y.cols() &&
                      x.row_stride() == y.row_stride() && x.col_stride() == y.col_stride();
    if (!same) require_apart(call, "an input and the output", x, y);
}

template <class T>
void require_listed_rows(const char* call, const RowList& rows, const View<const T>& whole,
                         const char* part_name, const View<const T>& part) {
    require_device(call, "the row list", rows.impl().rows.device(), whole.device());
    require_operand(call, part_name, part, whole.device(), rows.size(), whole.cols());
    require_apart(call, "x and y", whole, part);
    if (rows.impl().largest >= whole.rows()) {
        refuse(call, ": row ", rows.impl().largest, " is out of range; expected less than ",
               whole.rows());
    }
}

/// False if there is nothing to copy.
bool check_host_array(const char* call, const void* host, Index ld, const Footprint& view) {
    if (view.rows == 0 || view.cols == 0) return false;
    if (host == nullptr) refuse(call, ": the host array is a null pointer");
    if (ld < view.rows) {
        refuse(call, ": the leading dimension is ", ld, "; expected at least ", view.rows);
    }
    return true;
}

template <class T>
Transfer columns_transfer(T* to, Index to_ld, const T* from, Index from_ld, Index rows,
                          Index cols) {
    const auto bytes = [](Index count) { return static_cast<std::size_t>(count) * sizeof(T); };
    return {to, from, bytes(rows), static_cast<std::size_t>(cols), bytes(to_ld), bytes(from_ld)};
}

}  // namespace

template <Scalar T>
void Algebra<T>::upload(const T* host, Index ld, Out y) {
    if (!check_host_array("upload", host, ld, y.footprint())) return;
    if (is_column_major(y)) {
        return detail::upload(
            y.device(), columns_transfer(y.data(), y.col_stride(), host, ld, y.rows(), y.cols()));
    }
    auto packed = zeros_like(y);
    upload(host, ld, packed);
    copy(packed, y);
}

template <Scalar T>
void Algebra<T>::download(In x, T* host, Index ld) {
    if (!check_host_array("download", host, ld, x.footprint())) return;
    if (!is_column_major(x)) return download(clone(x), host, ld);
    detail::download(x.device(),
                     columns_transfer(host, ld, x.data(), x.col_stride(), x.rows(), x.cols()));
}

template <Scalar T>
void Algebra<T>::fill(Out y, T value) {
    for_each(y.space(), y.cols(), FillWith<T>{number(value), y});
}

template <Scalar T>
void Algebra<T>::copy(In x, Out y) {
    require_input("copy", "x", x, y, y.cols());
    for_each(y.space(), y.cols(), CopyRows<T>{x, y});
}

template <Scalar T>
void Algebra<T>::axpby(const char* call, T alpha, In x, T beta, Out y) {
    require_input(call, "x", x, y, y.cols());
    Blending<T>::blend(alpha, x, beta, y);
}

template <Scalar T>
void Algebra<T>::multiply_elementwise(In a, In x, Out y) {
    require_input("multiply_elementwise", "a", a, y, a.cols() == 1 ? 1 : y.cols());
    require_input("multiply_elementwise", "x", x, y, y.cols());
    Multiply<T> pass{a, x, y};
    if (a.cols() == 1) pass.a.col_stride = 0;
    for_each(y.space(), y.cols(), pass);
}

template <Scalar T>
void Algebra<T>::weigh_rows(In x, Real<T> usual, Out weights) {
    for_each(x.device(), x.rows(), WeighRows<T>{x, usual, weights});
}

template <Scalar T>
void Algebra<T>::fill_randomly(Out y, std::uint64_t seed) {
    for_each(y.space(), y.cols(),
             FillRandomly<T>{y, seed * 0xD1342543DE82EF95U + y.space().first_row()});
}

template <Scalar T>
void Algebra<T>::gather(In x, const RowList& rows, Out y) {
    require_listed_rows<T>("gather", rows, x, "y", y);
    for_each(y.space(), y.cols(), CopyRows<T>{x, y, rows.impl().rows.data()});
}

template <Scalar T>
void Algebra<T>::scatter(In x, const RowList& rows, Out y) {
    require_listed_rows<T>("scatter", rows, y, "x", x);
    if (const auto row = rows.impl().repeated) {
        refuse("scatter: the list names row ", *row, " twice; expected distinct rows");
    }
    for_each(x.space(), x.cols(), CopyRows<T>{x, y, nullptr, rows.impl().rows.data()});
}

template <Scalar T>
void Blending<T>::blend(const Coefficient<T>& alpha, const View<const T>& x,
                        const Coefficient<T>& beta, const View<T>& y) {
    for_each(y.space(), y.cols(), Axpby<T>{{alpha, beta}, x, y});
}

template <Scalar T>
void Blending<T>::scale_output(const Coefficient<T>& beta, const View<T>& y) {
    for_each(y.space(), y.cols(), ScaleOutput<T>{{1, beta}, y});
}

template <Scalar T>
void Blending<T>::residual_of_identity(const Device& device, const Residual<T>& residual) {
    for_each(device, residual.rows, residual.columns, IdentityResidual<T>{residual});
}

template <Scalar T>
void Blending<T>::conjugate(const View<T>& y) {
    if constexpr (is_complex<T>) for_each(y.space(), y.cols(), Conjugate<T>{y});
}

KRYLITH_INSTANTIATE_CLASS(Algebra);
KRYLITH_INSTANTIATE_CLASS(Blending);

}  // namespace detail
}  // namespace krylith
