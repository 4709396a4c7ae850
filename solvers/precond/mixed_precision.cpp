#include <krylith/algebra.hpp>
#include <krylith/kernels.hpp>
#include <krylith/preconditioners.hpp>

#include "device/total.hpp"
#include "solvers/precond/directions.hpp"
#include "solvers/precond/entries.hpp"
#include "solvers/precond/precision.hpp"

namespace krylith {
namespace detail {

using namespace kernels;

namespace {

/// Brings `size` near 1; 1 for a size that no factor would help.
KRYLITH_FUNCTION double normalising_factor(double size) {
    if (!(size > 0x1p-1000 && size < 0x1p1000)) return 1;
    int exponent = 0;
    std::frexp(size, &exponent);
    return std::ldexp(1.0, -exponent);
}

template <class N>
KRYLITH_FUNCTION Largest<double> size_of(N value) {
    return Largest<double>{std::fabs(real(value)) + std::fabs(imag(value))};
}

template <class T>
struct MeasureColumn {
    Elements<const T> x;
    Elements<double> factors;

    KRYLITH_FUNCTION Largest<double> operator()(Index i, Index j) const { return size_of(x(i, j)); }
    KRYLITH_FUNCTION void finish(Index j, Largest<double> size) const {
        factors(0, j) = normalising_factor(size.value);
    }
};

template <class T>
struct Narrow {
    Elements<const T> x;
    Elements<const double> factors;
    Elements<Single<T>> narrow;

    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        narrow(i, j) = Number<Single<T>>(x(i, j) * factors(0, j));
    }
};

template <class T>
struct Widen {
    Blend<T> blend;
    Elements<const Single<T>> narrow;
    Elements<const double> factors;
    double matrix_factor;
    Elements<T> y;
    double factor = 0;

    KRYLITH_FUNCTION bool begin(Index j) {
        factor = matrix_factor / factors(0, j);
        return blend.load();
    }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        blend.store(widen(narrow(i, j)) * factor, y(i, j));
    }
};

template <class T>
struct MeasureValues {
    const Number<T>* values;
    KRYLITH_FUNCTION Largest<double> operator()(Index k) const { return size_of(values[k]); }
};

template <class T>
struct NarrowValues {
    const Number<T>* values;
    double factor;
    Number<Single<T>>* narrow;
    KRYLITH_FUNCTION void operator()(Index k) const {
        narrow[k] = Number<Single<T>>(values[k] * factor);
    }
};

/// A times `factor`, in single precision.
template <Scalar T>
struct NarrowCopy {
    SpreadCsr<Single<T>> csr;
    double factor;

    static NarrowCopy of(const RowMatrix<T>& A, bool scales = true) {
        const SpreadCsr<T> wide = A.csr();
        const Index count = wide.values.size();
        const double size = total(Space(A.device(), count, A.range().spread()),
                                  MeasureValues<T>{wide.values.data()})
                                .value;
        NarrowCopy copy{
            {{wide.pattern, Values<Single<T>>(A.device(), count)},
             wide.known_rows,
             wide.known_columns},
            !scales || (size > 0x1p-20 && size < 0x1p20) ? 1 : normalising_factor(size)};
        for_each(A.device(), count,
                 NarrowValues<T>{wide.values.data(), copy.factor, copy.csr.values.data()});
        return copy;
    }
};

/// Each column is scaled by a power of two on the way, so that it keeps within a float's range.
template <Scalar T>
class Mixed final : public Composite<T> {
    using S = Single<T>;

public:
    /// A matrix, and its copy times `factor` that the inner operator was made of.
    struct Source {
        RowMatrix<T> wide;
        RowMatrix<S> narrow;
        double factor;
    };

    Mixed(const Operator<S>& inner, std::optional<Source> source)
        : Composite<T>("single", inner.range(), inner.domain()),
          source_(std::move(source)),
          inner_(this->part("inner", inner)),
          in_domain_(inner.domain()),
          in_range_(inner.range()),
          factors_(Space(inner.device(), 1)) {}

    void prepare(Op op, Index columns) override {
        this->prepare_parts(op, columns);
        in_domain_.reserve(columns);
        in_range_.reserve(columns);
        factors_.reserve(columns);
    }
    void apply(const Product<T>& p) override {
        const Index columns = p.x.cols();
        const View<S> x = (p.op == Op::none ? in_domain_ : in_range_).get(columns);
        const View<S> y = (p.op == Op::none ? in_range_ : in_domain_).get(columns);
        const View<double> factors = factors_.get(columns);
        reduce(x.space(), columns, MeasureColumn<T>{p.x, factors});
        for_each(x.space(), columns, Narrow<T>{p.x, factors, x});
        inner_.apply(x, y, p.op);
        for_each(y.space(), columns,
                 Widen<T>{Blend<T>(p), y, factors, source_ ? source_->factor : 1, p.y});
    }
    Index revision() const override { return rescalings_; }

private:
    std::size_t own_bytes() const override {
        return in_domain_.bytes() + in_range_.bytes() +
               (source_ ? source_->narrow.stored_bytes() : 0);
    }
    void around_refresh(const std::function<void()>& refresh) override {
        if (!source_) return refresh();
        together(this->range(), [&] { refresh_with_copy(refresh); });
    }
    void refresh_with_copy(const std::function<void()>& refresh) {
        const auto fresh = NarrowCopy<T>::of(source_->wide);
        const RowMatrix<S>& narrow = source_->narrow;
        const auto replace = [&](const SpreadCsr<S>& entries) {
            narrow.is_spread() ? narrow.store_values(entries)
                               : storage_of(narrow.block()).replace(entries);
        };
        const SpreadCsr<S> earlier = narrow.csr();
        replace(fresh.csr);
        try {
            together(this->range(), refresh);
        } catch (const Error&) {
            replace(earlier);
            throw;
        }
        if (std::exchange(source_->factor, fresh.factor) != fresh.factor) ++rescalings_;
    }

    std::optional<Source> source_;
    Operator<S> inner_;
    Scratch<S> in_domain_, in_range_;
    Scratch<double> factors_;
    Index rescalings_ = 0;
};

}  // namespace

template <Scalar T>
MultiVector<Single<T>> narrow_basis(const View<const T>& vectors) {
    MultiVector<T> x = clone(vectors);
    Directions<T>::orthonormalise(x);
    MultiVector<double> factors(x.device(), 1, x.cols());
    MultiVector<Single<T>> narrow(x.space(), x.cols());
    reduce(x.space(), x.cols(), MeasureColumn<T>{x, factors});
    for_each(x.space(), x.cols(), Narrow<T>{x, factors, narrow});
    return narrow;
}

template <Scalar T>
Operator<T> MixedPrecision<T>::around(const Operator<Single<T>>& inner) {
    return Operator<T>(std::make_shared<Mixed<T>>(inner, std::nullopt));
}

template <Scalar T>
Operator<T> MixedPrecision<T>::on_copy(const Matrix<T>& A, const Builder& build) {
    return in_single_precision<T>(
        A, [&](const RowMatrix<Single<T>>& narrow) { return build(narrow.block()); });
}

template <Scalar T>
RowMatrix<Single<T>> rounded_to_single(const RowMatrix<T>& A) {
    return RowMatrix<Single<T>>::make(NarrowCopy<T>::of(A, false).csr, make_sliced<Single<T>>);
}

template <Scalar T>
Operator<T> in_single_precision(
    const RowMatrix<T>& A,
    const std::function<Operator<Single<T>>(const RowMatrix<Single<T>>&)>& build) {
    auto [csr, factor] = NarrowCopy<T>::of(A);
    const bool is_dense = !A.is_spread() && A.block().format() == Format::dense;
    const auto narrow = RowMatrix<Single<T>>::make(std::move(csr), [&](Csr<Single<T>> block) {
        return make_in_format(std::move(block), is_dense ? Format::dense : Format::automatic);
    });
    return Handles::follow(Operator<T>(std::make_shared<Mixed<T>>(
                               build(narrow), typename Mixed<T>::Source{A, narrow, factor})),
                           A);
}

#define KRYLITH_INSTANTIATE(T)                                                   \
    template MultiVector<Single<T>> narrow_basis(const View<const T>&);          \
    template RowMatrix<Single<T>> rounded_to_single(const RowMatrix<T>&);        \
    template Operator<T> in_single_precision(                                    \
        const RowMatrix<T>&,                                                     \
        const std::function<Operator<Single<T>>(const RowMatrix<Single<T>>&)>&); \
    template struct MixedPrecision<T>;
KRYLITH_INSTANTIATE(double)
KRYLITH_INSTANTIATE(std::complex<double>)

}  // namespace detail
}  // namespace krylith
