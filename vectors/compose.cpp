#include <krylith/compose.hpp>

#include <algorithm>
#include <vector>

#include <krylith/composite.hpp>

#include "vectors/blend.hpp"
#include "vectors/residual.hpp"
#include "vectors/terms.hpp"

namespace krylith {
namespace detail {
namespace {

/// A composite whose parts take each product's coefficients and op themselves.
template <Scalar T>
class Combination : public Composite<T> {
public:
    Combination(std::string name, const Space& range, const Space& domain,
                std::vector<Operator<T>> operands)
        : Composite<T>(std::move(name), range, domain), parts(std::move(operands)) {
        for (std::size_t k = 0; k < parts.size(); ++k) this->part(k == 0 ? "A" : "B", parts[k]);
    }

    void prepare(Op op, Index columns) override { this->prepare_parts(op, columns); }

    std::vector<Operator<T>> parts;
};

/// A combination of terms that each have entries has an accurate residual too.
template <Scalar T>
class Terms : public Combination<T>, public AccurateResiduals<T> {
public:
    using Combination<T>::Combination;

    bool has_residual(Op op) const final {
        return std::all_of(this->parts.begin(), this->parts.end(), [&](const Operator<T>& part) {
            return AccurateResiduals<T>::of(part, op) != nullptr;
        });
    }
    void prepare_residual(Op op, Index columns) override {
        for (const Operator<T>& part : this->parts)
            AccurateResiduals<T>::of(part, op)->prepare_residual(op, columns);
    }

protected:
    void residual_of(int part, const Residual<T>& residual) const {
        AccurateResiduals<T>::of(this->parts[part], residual.op)->accurate_residual(residual);
    }
};

template <Scalar T>
class Sum final : public Terms<T> {
public:
    Sum(const Operator<T>& A, const Operator<T>& B)
        : Terms<T>("A + B", A.range(), A.domain(), {A, B}), row_sums_(A.device()) {}

    void apply(const Product<T>& p) override {
        this->parts[0].apply(p.alpha, p.x, p.beta, p.y, p.op);
        this->parts[1].apply(p.alpha, p.x, 1, p.y, p.op);
    }
    void prepare_residual(Op op, Index columns) override {
        Terms<T>::prepare_residual(op, columns);
        const Index count = (op == Op::none ? this->range() : this->domain()).rows() * columns;
        if (row_sums_.size() < count) row_sums_ = kernels::Array<RowSum<T>>(this->device(), count);
    }
    void accurate_residual(const Residual<T>& residual) override {
        Residual<T> first = residual, second = residual;
        second.earlier = first.later = row_sums_.data();
        this->residual_of(0, first);
        this->residual_of(1, second);
    }

private:
    kernels::Array<RowSum<T>> row_sums_;
};

template <Scalar T>
class Chain final : public Combination<T> {
public:
    Chain(const Operator<T>& A, const Operator<T>& B)
        : Combination<T>("A B", A.range(), B.domain(), {A, B}),
          between_(this->scratch(A.domain())) {}

    void apply(const Product<T>& p) override {
        const int first = p.op == Op::none ? 1 : 0;
        const View<T> between = between_.get(p.x.cols());
        this->parts[first].apply(p.x, between, p.op);
        this->parts[1 - first].apply(p.alpha, between, p.beta, p.y, p.op);
    }

private:
    Scratch<T>& between_;
};

template <Scalar T>
class Scaled final : public Terms<T> {
public:
    Scaled(T factor, const Operator<T>& A)
        : Terms<T>(text(factor, " A"), A.range(), A.domain(), {A}),
          factor_(factor),
          staged_alpha_(A.device(), 1) {}

    void apply(const Product<T>& p) override {
        T factor = factor_;
        if constexpr (is_complex<T>) factor = p.op == Op::adjoint ? std::conj(factor) : factor;
        const auto& scalar = p.alpha.device_scalar();
        if (!scalar) return this->parts[0].apply(factor * p.alpha.value(), p.x, p.beta, p.y, p.op);
        Blending<T>::blend(factor, *scalar, 0, staged_alpha_);
        this->parts[0].apply(staged_alpha_, p.x, p.beta, p.y, p.op);
    }
    void accurate_residual(const Residual<T>& residual) override {
        Residual<T> scaled = residual;
        scaled.factor =
            residual.factor *
            kernels::widen(kernels::conj_if(residual.op == Op::adjoint, kernels::number(factor_)));
        this->residual_of(0, scaled);
    }
    T factor() const { return factor_; }

private:
    T factor_;
    MultiVector<T> staged_alpha_;
};

template <Scalar T>
class Identity final : public OperatorImpl<T>, public AccurateResiduals<T> {
public:
    using OperatorImpl<T>::OperatorImpl;

    void apply(const Product<T>& p) override { Blending<T>::blend(p.alpha, p.x, p.beta, p.y); }
    bool replayable() const override { return true; }
    std::string describe() const override { return "the identity"; }
    bool has_residual(Op /*op*/) const override { return true; }
    void accurate_residual(const Residual<T>& residual) override {
        Blending<T>::residual_of_identity(this->device(), residual);
    }
};

template <Scalar T>
class Flipped final : public Composite<T>, public AccurateResiduals<T> {
public:
    Flipped(const Operator<T>& A, Op op)
        : Composite<T>(op == Op::adjoint ? "the adjoint of A" : "the transpose of A", A.domain(),
                       A.range()),
          A_(this->part("A", A)),
          op_(op),
          conjugate_x_(A.domain()),
          conjugate_y_(A.range()) {}

    void prepare(Op op, Index columns) override {
        this->prepare_parts(op == Op::none ? op_ : Op::none, columns);
        if (!conjugates(op)) return;
        conjugate_x_.reserve(columns);
        conjugate_y_.reserve(columns);
    }
    void apply(const Product<T>& p) override {
        if (!conjugates(p.op))
            return A_.apply(p.alpha, p.x, p.beta, p.y, p.op == Op::none ? op_ : Op::none);
        const View<T> x = conjugate_x_.get(p.x.cols()), y = conjugate_y_.get(p.x.cols());
        Blending<T>::blend(1, p.x, 0, x);
        Blending<T>::conjugate(x);
        A_.apply(x, y);
        Blending<T>::conjugate(y);
        Blending<T>::blend(p.alpha, y, p.beta, p.y);
    }
    std::optional<View<const T>> as_diagonal() const override {
        return is_complex<T> && op_ == Op::adjoint ? std::nullopt : A_.impl().as_diagonal();
    }

    bool has_residual(Op op) const override {
        return op == Op::none && AccurateResiduals<T>::of(A_, op_) != nullptr;
    }
    void prepare_residual(Op /*op*/, Index columns) override {
        AccurateResiduals<T>::of(A_, op_)->prepare_residual(op_, columns);
    }
    void accurate_residual(const Residual<T>& residual) override {
        Residual<T> flipped = residual;
        flipped.op = op_;
        AccurateResiduals<T>::of(A_, op_)->accurate_residual(flipped);
    }
    const Operator<T>& base() const { return A_; }
    bool is_adjoint() const { return op_ == Op::adjoint; }

private:
    /// Whether this op undoes the transposition, and leaves the conjugate of A.
    bool conjugates(Op op) const { return is_complex<T> && op != Op::none && op != op_; }
    std::size_t own_bytes() const override { return conjugate_x_.bytes() + conjugate_y_.bytes(); }

    Operator<T> A_;
    Op op_;
    Scratch<T> conjugate_x_, conjugate_y_;
};

template <Scalar T>
class Function final : public OperatorImpl<T> {
public:
    Function(const Space& range, const Space& domain, ProductFunction<T> product,
             FunctionOptions<T> options)
        : OperatorImpl<T>(range, domain),
          product_(std::move(product)),
          options_(std::move(options)),
          in_domain_(domain),
          in_range_(range) {
        Handles::inversion<T>(*this).calls_user = true;
    }

    void prepare(Op op, Index columns) override {
        if (op != Op::none && !options_.adjoint)
            refuse("apply: this operator was made without a function for its adjoint");
        in_domain_.reserve(columns);
        in_range_.reserve(columns);
    }
    void apply(const Product<T>& p) override {
        const bool plain = p.op == Op::none, conjugates = is_complex<T> && p.op == Op::transpose;
        const bool stages_x = conjugates || p.x.row_stride() != 1;
        const bool stages_y = conjugates || p.y.row_stride() != 1 || !overwrites(p);
        const View<T> x = (plain ? in_domain_ : in_range_).get(p.x.cols());
        const View<T> y = stages_y ? (plain ? in_range_ : in_domain_).get(p.x.cols()) : p.y;
        if (stages_x) Blending<T>::blend(1, p.x, 0, x);
        if (conjugates) Blending<T>::conjugate(x);
        (plain ? product_ : options_.adjoint)(stages_x ? View<const T>(x) : p.x, y);
        if (conjugates) Blending<T>::conjugate(y);
        if (stages_y) Blending<T>::blend(p.alpha, y, p.beta, p.y);
    }
    OfferedEntries<T> offer_entries() const override {
        return options_.offer_entries ? options_.offer_entries() : OfferedEntries<T>();
    }
    bool replayable() const override { return options_.replayable; }
    std::string describe() const override { return "a function"; }

private:
    ProductFunction<T> product_;
    FunctionOptions<T> options_;
    Scratch<T> in_domain_, in_range_;
};

}  // namespace

template <Scalar T>
void list_terms(Term<T> whole, std::vector<Term<T>>& terms) {
    const Operator<T> op = whole.op;
    if (const auto* sum = dynamic_cast<const Sum<T>*>(&op.impl())) {
        for (const Operator<T>& part : sum->parts) {
            whole.op = part;
            list_terms(whole, terms);
        }
    } else if (const auto* scaled = dynamic_cast<const Scaled<T>*>(&op.impl())) {
        T factor = scaled->factor();
        if constexpr (is_complex<T>) factor = whole.is_conjugated ? std::conj(factor) : factor;
        list_terms<T>(
            {scaled->parts[0], whole.factor * factor, whole.is_transposed, whole.is_conjugated},
            terms);
    } else if (const auto* flipped = dynamic_cast<const Flipped<T>*>(&op.impl())) {
        list_terms<T>({flipped->base(), whole.factor, !whole.is_transposed,
                       whole.is_conjugated != flipped->is_adjoint()},
                      terms);
    } else {
        whole.is_identity = dynamic_cast<const Identity<T>*>(&op.impl()) != nullptr;
        terms.push_back(std::move(whole));
    }
}

}  // namespace detail

using detail::refuse;

template <class T>
Operator<T> make_operator(const Space& range, const Space& domain, ProductFunction<T> product,
                          FunctionOptions<T> options) {
    detail::together(range, [&] {
        if (!product) refuse("make_operator: the function is empty");
    });
    return Operator<T>(std::make_shared<detail::Function<T>>(range, domain, std::move(product),
                                                             std::move(options)));
}

template <class T>
Operator<T> operator+(const Operator<T>& A, const Operator<T>& B) {
    detail::require_same_distribution("A + B", "B", B.range(), A.range());
    detail::require_same_distribution("A + B", "B", B.domain(), A.domain());
    if (A.rows() != B.rows() || A.cols() != B.cols()) {
        refuse("A + B: B is ", B.rows(), " x ", B.cols(), "; expected ", A.rows(), " x ", A.cols());
    }
    detail::require_device("A + B", "B", B.device(), A.device());
    return Operator<T>(std::make_shared<detail::Sum<T>>(A, B));
}

template <class T>
Operator<T> operator*(const Operator<T>& A, const Operator<T>& B) {
    detail::require_same_distribution("A * B", "B", B.range(), A.domain());
    if (A.cols() != B.rows()) refuse("A * B: B has ", B.rows(), " rows; expected ", A.cols());
    detail::require_device("A * B", "B", B.device(), A.device());
    return Operator<T>(std::make_shared<detail::Chain<T>>(A, B));
}

template <class T>
Operator<T> operator*(std::type_identity_t<T> factor, const Operator<T>& A) {
    return Operator<T>(std::make_shared<detail::Scaled<T>>(factor, A));
}

template <class T>
Operator<T> shifted(const Operator<T>& A, std::type_identity_t<T> shift) {
    detail::require_square("shifted", A.range(), A.domain());
    return A + shift * detail::identity<T>(A.range());
}

template <class T>
Operator<T> detail::identity(const Space& space) {
    return Operator<T>(std::make_shared<Identity<T>>(space, space));
}

template <class T>
Operator<T> detail::flipped(const Operator<T>& A, Op op) {
    return Operator<T>(std::make_shared<Flipped<T>>(A, op));
}

#define KRYLITH_INSTANTIATE(T)                                                         \
    template void detail::list_terms(detail::Term<T>, std::vector<detail::Term<T>>&);  \
    template Operator<T> detail::identity(const Space&);                               \
    template Operator<T> detail::flipped(const Operator<T>&, Op);                      \
    template Operator<T> make_operator(const Space&, const Space&, ProductFunction<T>, \
                                       FunctionOptions<T>);                            \
    template Operator<T> operator+(const Operator<T>&, const Operator<T>&);            \
    template Operator<T> operator*(const Operator<T>&, const Operator<T>&);            \
    template Operator<T> operator*(std::type_identity_t<T>, const Operator<T>&);       \
    template Operator<T> shifted(const Operator<T>&, std::type_identity_t<T>);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith
