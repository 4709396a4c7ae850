#pragma once

#include <deque>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include <krylith/compose.hpp>

namespace krylith {

/// An operator's work vectors: `count` sets, each as wide as the most columns reserved so far.
template <Scalar T>
class Scratch {
public:
    explicit Scratch(const Space& space, Index count = 1) : vectors_(space, 0), count_(count) {}

    /// Allocates unless that many columns were reserved before, so it belongs in `prepare`.
    void reserve(Index columns) {
        if (columns <= columns_) return;
        vectors_ = MultiVector<T>(vectors_.space(), count_ * columns);
        columns_ = columns;
    }
    View<T> get(Index columns, Index set = 0) { return vectors_.columns(set * columns_, columns); }
    std::size_t bytes() const {
        return static_cast<std::size_t>(vectors_.pitch() * vectors_.cols()) * sizeof(T);
    }

private:
    MultiVector<T> vectors_;
    Index count_, columns_ = 0;
};

namespace detail {

using AnyOperator = std::variant<Operator<float>, Operator<double>, Operator<std::complex<float>>,
                                 Operator<std::complex<double>>>;

struct Part {
    std::string name;
    AnyOperator op;
    bool is_borrowed;
};

/// An operator with levels, such as multigrid.
struct Multilevel {
    virtual ~Multilevel() = default;
    virtual std::string describe_levels() const = 0;
};

/// The first line of `OperatorImpl::describe()`.
template <Scalar T>
std::string name_of(const Operator<T>& op) {
    std::string name;
    std::getline(std::istringstream(op.impl().describe()), name);
    return name;
}

/// Walks over an operator and all its parts, and meets each of them once.
struct Tree {
    /// The levels of the first `Multilevel`; empty if there is none.
    static std::string levels(const AnyOperator& root);
    /// Each sentence once.
    static std::vector<std::string> warnings(const AnyOperator& root);
    static std::string describe(const AnyOperator& root);
    /// Whether any of them has that flag.
    static bool any(const AnyOperator& root, bool Inversion::*flag);
    /// Those that have it.
    static std::vector<AnyOperator> all(const AnyOperator& root, bool Inversion::*flag);
    static void refresh(const AnyOperator& root);
    struct Walk;
};

}  // namespace detail

/// An operator that is made of other operators. Name each with `part`, and write `multiply`.
/// Preparing, refreshing, replaying in a graph, counting bytes and describing then follow from the
/// parts, and alpha, beta and transposes are handled here.
template <Scalar T>
class Composite : public OperatorImpl<T> {
public:
    /// An operator that has its own way with alpha and beta may override this, and then calls
    /// `prepare_parts` from its own `prepare`.
    void apply(const Product<T>& product) override;
    void prepare(Op op, Index columns) override;
    bool replayable() const override;
    /// It grows with those of the parts, which a solve without iterations never applies.
    Index revision() const override;
    std::string describe() const override { return name_; }
    std::size_t stored_bytes() const final;
    /// Refreshes the parts in their order, each once however often it occurs, and then its own.
    void refresh() final;
    /// Asked before a refresh, in a kind that declares a `transform`. If what it has planned does
    /// not suit the new values, it is built again.
    virtual bool plan_fits() const { return true; }

protected:
    /// `name` stands in messages and in `describe()`.
    Composite(std::string name, const Space& range, const Space& domain);

    /// Adds a part, or replaces the one of that name, and returns it. A part that `multiply` needs
    /// transposed is an `adjoint_view`.
    template <Scalar S>
    Operator<S> part(std::string name, const Operator<S>& op) {
        set_part({std::move(name), op, false});
        return op;
    }
    /// The same for the caller's matrix, whose bytes are not counted as this operator's.
    template <Scalar S>
    Operator<S> borrowed_part(std::string name, const Operator<S>& op) {
        set_part({std::move(name), op, true});
        return op;
    }
    /// Work vectors that are reserved whenever a product is prepared.
    Scratch<T>& scratch(const Space& space, Index count = 1) {
        return scratches_.emplace_back(space, count);
    }
    /// Says whether `multiply` gives the adjoint product too.
    void set_hermitian(bool hermitian);
    bool is_hermitian() const { return hermitian_; }
    void prepare_parts(Op op, Index columns);

    /// Queues y = M x. y has a row stride of 1, and may be used as a work vector.
    virtual void multiply(const View<const T>& x, const View<T>& y);
    /// Queues y = M^H x likewise. The parts are prepared for their adjoints.
    virtual void multiply_adjoint(const View<const T>& x, const View<T>& y);
    /// Allocates what it needs beyond its parts and `scratch`. `op` is `none` or `adjoint`.
    virtual void prepare_own(Op /*op*/, Index /*columns*/) {}
    /// Computes its own values again, after the parts have been refreshed.
    virtual void refresh_own() {}
    /// Calls `refresh`, for an operator that must act before it, or when it throws.
    virtual void around_refresh(const std::function<void()>& refresh) { refresh(); }
    /// The device memory that it holds beyond its parts and `scratch`.
    virtual std::size_t own_bytes() const { return 0; }

private:
    friend struct detail::Tree::Walk;

    void set_part(detail::Part part);
    /// The op of the product that `multiply` or `multiply_adjoint` is asked for.
    Op direction(Op op) const { return op == Op::none || hermitian_ ? Op::none : Op::adjoint; }
    Scratch<T>& staged_x() { return scratches_[0]; }
    Scratch<T>& staged_y(Op op) { return scratches_[op == Op::none ? 1 : 2]; }

    std::string name_;
    std::vector<detail::Part> parts_;
    /// The three for staging, and then those from `scratch`.
    std::deque<Scratch<T>> scratches_;
    bool hermitian_ = false;
    Index revision_ = 0;
};

}  // namespace krylith
