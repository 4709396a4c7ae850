#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <krylith/multivector.hpp>

namespace krylith {

/// The alpha or beta of a product: a value, or a 1 x 1 view that is read when the product runs.
template <Scalar T>
class Coefficient {
public:
    template <std::convertible_to<T> Value>
    Coefficient(Value value) : value_(static_cast<T>(value)) {}
    template <Readable V>
    Coefficient(const V& scalar) : scalar_(scalar) {}

    /// Meaningful only where `device_scalar()` is empty.
    T value() const { return value_; }
    const std::optional<View<const T>>& device_scalar() const { return scalar_; }

private:
    T value_{};
    std::optional<View<const T>> scalar_;
};

/// One request for y = alpha op(A) x + beta y, with its devices, shapes and overlap checked.
template <Scalar T>
struct Product {
    Op op;
    Coefficient<T> alpha;
    View<const T> x;
    Coefficient<T> beta;
    View<T> y;
};

template <Scalar T>
class Operator;

/// What an operator of your own tells of its entries: nothing, its diagonal, or a `Matrix`.
template <Scalar T>
using OfferedEntries = std::variant<std::monostate, MultiVector<T>, Operator<T>>;

namespace detail {
struct Handles;

/// Which errors a preconditioner removes however little residual they leave. A multigrid that took
/// its weakest modes for a null space removes only the regular ones.
enum class Coverage { unknown, regular_modes, smooth_modes, given_modes, all_modes };

/// The stamps of some matrices' values. Their total grows with every write.
struct ValueChanges {
    std::vector<const Index*> counters{};

    Index total() const {
        Index sum = 0;
        for (const Index* counter : counters) sum += *counter;
        return sum;
    }
};

/// A coverage holds for one operator, as long as its values are those of the set-up.
struct Inversion {
    Coverage coverage = Coverage::unknown;
    std::shared_ptr<const void> inverted{};
    ValueChanges changes{};
    Index changes_at_set_up = 0;
    /// It, or a part of it, sets a null space apart.
    bool has_null_space = false;
    /// It, or a part of it, is a multigrid whose levels may lack the weakest modes.
    bool misses_modes = false;
    /// It, or a part of it, is a multigrid whose aggregates were made for other values. One of them
    /// may reach across a link that has since become weak, and so hide the mode behind it.
    bool has_old_aggregates = false;
    /// It is a solver whose products may be whole solves.
    bool is_solver = false;
    /// It only wraps its one part, which takes its place in `describe()`.
    bool stands_for_its_part = false;
    /// Its products call the user's code, and whether a graph is known to replay them rightly.
    bool calls_user = false, has_replayed = false;
};

}  // namespace detail

/// Derive from this to make an operator of your own. Only `apply` is required.
template <Scalar T>
class OperatorImpl {
public:
    OperatorImpl(const Device& device, Index rows, Index cols)
        : domain_(device, cols), range_(device, rows) {}
    /// For rows that may be distributed over ranks. Every rank is then asked for every product.
    OperatorImpl(Space range, Space domain) : domain_(std::move(domain)), range_(std::move(range)) {
        detail::require_device("OperatorImpl", "the domain", domain_.device(), range_.device());
        if (range_.distribution()
                ? !domain_.distribution() ||
                      domain_.distribution()->communicator != range_.distribution()->communicator
                : domain_.distribution() != nullptr)
            detail::refuse(
                "OperatorImpl: the range and the domain belong to different communicators");
    }
    OperatorImpl(const OperatorImpl&) = delete;
    OperatorImpl& operator=(const OperatorImpl&) = delete;
    virtual ~OperatorImpl() = default;

    const Space& domain() const { return domain_; }
    const Space& range() const { return range_; }
    const Device& device() const { return range_.device(); }

    /// Queues the product. With beta = 0 it must not read y. It throws for an op that it lacks.
    virtual void apply(const Product<T>& product) = 0;
    /// Does all the allocation that such products need. Called before each, so a repeat is cheap.
    virtual void prepare(Op /*op*/, Index /*columns*/) {}
    /// y = A x, and dots(0, j) = <w(:, j), y(:, j)>.
    virtual void apply_and_dot(const View<const T>& x, const View<T>& y, const View<const T>& w,
                               const View<T>& dots);
    /// The entries of a diagonal operator, which a solver folds into its vector passes.
    virtual std::optional<View<const T>> as_diagonal() const { return std::nullopt; }
    /// For the preconditioners and the automatic choice, which ask at each set-up and refresh.
    /// The solver's own products stay with `apply`.
    virtual OfferedEntries<T> offer_entries() const { return {}; }
    /// True if prepared products only queue work on the device's stream, and are the same work each
    /// time, so that a graph can record them.
    virtual bool replayable() const { return false; }
    /// Must grow whenever recorded products go out of date, as when storage moves. A graph itself
    /// notes the other operators that `apply` calls, and the library's memory that it uses.
    virtual Index revision() const { return 0; }
    /// The device memory that the operator holds.
    virtual std::size_t stored_bytes() const { return 0; }
    /// Computes again whatever was derived from a matrix's values.
    virtual void refresh() {}
    /// Its name in `Operator::describe`; any further lines are shown below that.
    virtual std::string describe() const { return "an operator"; }
    /// Sentences for the reports of the solvers that it serves, such as about a slower way.
    virtual std::vector<std::string> warnings() const { return {}; }

private:
    friend struct detail::Handles;

    Space domain_, range_;
    detail::Inversion inversion_;
};

/// A shared handle to a linear map: a matrix, a preconditioner, or your own `OperatorImpl`.
template <Scalar T>
class Operator {
public:
    explicit Operator(std::shared_ptr<OperatorImpl<T>> impl);

    const Device& device() const { return impl_->device(); }
    const Space& domain() const { return impl_->domain(); }
    const Space& range() const { return impl_->range(); }
    Index rows() const { return range().rows(); }
    Index cols() const { return domain().rows(); }

    /// y = op(A) x
    void apply(const View<const T>& x, const View<T>& y, Op op = Op::none) const;
    /// y = alpha op(A) x + beta y. With beta = 0, y is not read.
    void apply(const Coefficient<T>& alpha, const View<const T>& x, const Coefficient<T>& beta,
               const View<T>& y, Op op = Op::none) const;
    /// y = A x, and dots(0, j) = <w(:, j), y(:, j)>, in one pass where the operator can.
    void apply_and_dot(const View<const T>& x, const View<T>& y, const View<const T>& w,
                       const View<T>& dots) const;
    /// Allocates ahead of a graph; a plain product prepares itself.
    void prepare(Op op, Index columns) const;
    /// Brings a preconditioner up to date with its matrix's values.
    void refresh() const;
    std::size_t stored_bytes() const { return impl_->stored_bytes(); }
    /// A line for this operator and for each of its parts, with their sizes and bytes.
    std::string describe() const;

    OperatorImpl<T>& impl() const { return *impl_; }

private:
    friend struct detail::Handles;

    void check_operands(const char* call, Op op, const View<const T>& x, const View<T>& y) const;

    std::shared_ptr<OperatorImpl<T>> impl_;
};

namespace detail {

struct Handles {
    template <Scalar T>
    static const std::shared_ptr<OperatorImpl<T>>& shared(const Operator<T>& handle) {
        return handle.impl_;
    }
    /// A handle of a kind that only the library makes.
    template <class Handle, Scalar T>
    static Handle as(const Operator<T>& op) {
        return Handle(op);
    }
    template <Scalar T>
    static Inversion& inversion(OperatorImpl<T>& impl) {
        return impl.inversion_;
    }
};

/// What a handle of some kind holds. An assignment through a reference to its base class can have
/// put another kind there.
template <class Kind, Scalar T>
Kind& impl_as(const Operator<T>& handle, const char* expected) {
    auto* impl = dynamic_cast<Kind*>(&handle.impl());
    if (impl == nullptr)
        refuse("this handle was assigned another kind of operator; expected ", expected);
    return *impl;
}

}  // namespace detail
}  // namespace krylith
