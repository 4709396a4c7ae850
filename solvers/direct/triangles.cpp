#include <krylith/direct.hpp>
#include <krylith/formats.hpp>

#include "device/build.hpp"
#include "device/total.hpp"
#include "formats/matrix_impl.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

struct Comparison {
    Index below, above;
    /// The first rows with an entry that is not its mirror image's conjugate: beside the diagonal,
    /// and on it.
    FirstFound unlike, unreal;

    KRYLITH_FUNCTION void operator+=(const Comparison& other) {
        below += other.below;
        above += other.above;
        unlike += other.unlike;
        unreal += other.unreal;
    }
    template <class Entries>
    KRYLITH_FUNCTION void add(const Entries& A, Index i, Index j, double tolerance) {
        const auto entry = A.at(i, j);
        if (magnitude(entry) == 0) return;
        const double gap = magnitude(entry - conj(A.at(j, i)));
        const bool differs = gap > 0 && gap > tolerance * std::sqrt(magnitude(A.at(i, i))) *
                                                  std::sqrt(magnitude(A.at(j, j)));
        *this += {Index{i > j}, Index{i < j}, FirstFound::at(i, differs && i != j),
                  FirstFound::at(i, differs && i == j)};
    }
};

template <class T>
struct CompareRow {
    CsrView<T> A;
    double tolerance;

    KRYLITH_FUNCTION Comparison operator()(Index i) const {
        Comparison sum{};
        for (Index k = A.offsets[i]; k < A.offsets[i + 1]; ++k)
            sum.add(A, i, A.columns[k], tolerance);
        return sum;
    }
};

template <class T>
struct CompareElement {
    Elements<const T> elements;
    Index order;
    double tolerance;

    KRYLITH_FUNCTION Number<T> at(Index i, Index j) const { return elements(i, j); }
    KRYLITH_FUNCTION Comparison operator()(Index k) const {
        Comparison sum{};
        sum.add(*this, k % order, k / order, tolerance);
        return sum;
    }
};

template <Scalar T>
constexpr double rounding = std::same_as<Real<T>, float> ? 1e-5 : 1e-10;

bool judge(const char* call, const Comparison& found, Uplo uplo, const char* symmetry) {
    const bool is_lower = uplo == Uplo::lower;
    const Index read = is_lower ? found.below : found.above,
                other = is_lower ? found.above : found.below;
    const FirstFound bad = other > 0 && found.unlike.found() ? found.unlike : found.unreal;
    if (!bad.found()) return !found.unlike.found();
    if (read == 0 && other > 0)
        refuse(call, ": it reads the ", is_lower ? "lower" : "upper",
               " triangle, and only the other one is filled");
    refuse(call, ": the matrix is not ", symmetry, ": an entry of row ", bad.position(),
           " (counted from 0) differs from its mirror image");
}

template <Scalar T>
constexpr const char* symmetry_of = is_complex<T> ? "Hermitian" : "symmetric";

}  // namespace

template <Scalar T>
bool Triangles<T>::require_alike(const char* call, const View<const T>& A, Uplo uplo) {
    return judge(
        call, total(A.device(), A.rows() * A.cols(), CompareElement<T>{A, A.rows(), rounding<T>}),
        uplo, symmetry_of<T>);
}

template <Scalar T>
bool Triangles<T>::require_alike(const char* call, const Matrix<T>& A, Uplo uplo) {
    require_square(call, A.range(), A.domain());
    const Csr<T> csr = storage_of(A).csr();
    return judge(call, total(A.device(), A.rows(), CompareRow<T>{CsrView<T>(csr), rounding<T>}),
                 uplo, symmetry_of<T>);
}

KRYLITH_INSTANTIATE_CLASS(Triangles);

}  // namespace krylith::detail
