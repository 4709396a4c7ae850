#pragma once

#include <map>
#include <set>

#include <krylith/algebra.hpp>
#include <krylith/arrays.hpp>
#include <krylith/solver.hpp>

namespace krylith {

namespace detail {

template <Scalar T>
using SharedVectors = std::shared_ptr<const MultiVector<T>>;
using Input = std::variant<SharedVectors<float>, SharedVectors<double>,
                           SharedVectors<std::complex<float>>, SharedVectors<std::complex<double>>,
                           AnyOperator, std::shared_ptr<const std::vector<Index>>>;

}  // namespace detail

/// What a solver may need that is not text, by name: near-null vectors, coordinates, fields and
/// auxiliary matrices. A solve's report names each input that nothing used.
class Inputs {
public:
    /// Vectors are copied. They may have any scalar type, and lie on any device.
    template <Readable X>
    Inputs& set(const std::string& name, const X& vectors) {
        return put(name, std::make_shared<const MultiVector<ScalarOf<X>>>(clone(vectors)));
    }
    /// A matrix or another operator is shared, so `refresh()` sees its new values.
    template <Scalar T>
    Inputs& set(const std::string& name, const Operator<T>& op) {
        return put(name, detail::AnyOperator(op));
    }
    /// Whole numbers, such as the field of each row, are copied from the host.
    Inputs& set(const std::string& name, Indices labels);
    /// Eigen's objects are copied: a sparse one as a matrix, and a dense one as vectors, or as
    /// labels if it holds whole numbers.
    template <detail::EigenObject E>
    requires(!std::convertible_to<const E&, Indices> ||
             E::InnerStrideAtCompileTime != 1) Inputs& set(const std::string& name,
                                                           const E& object) {
        return detail::EigenBridge<E>::set(*this, name, object);
    }
    /// The outermost solver gets this as its `SolveOptions::monitor`.
    Inputs& set_monitor(std::function<bool(const Progress&)> monitor) {
        monitor_ = std::move(monitor);
        return *this;
    }

    bool has(const std::string& name) const { return named_.contains(name); }
    const std::map<std::string, detail::Input>& all() const { return named_; }
    const std::function<bool(const Progress&)>& monitor() const { return monitor_; }
    /// Shares one of those that `all` gives.
    Inputs& put(const std::string& name, detail::Input input) {
        named_.insert_or_assign(name, std::move(input));
        movable_.erase(name);
        return *this;
    }
    /// For a matrix on the host that no one else holds, until `on` learns where it is needed.
    Inputs& put_movable(const std::string& name, const detail::AnyOperator& matrix) {
        put(name, matrix).movable_.insert(name);
        return *this;
    }
    Inputs on(const Device& device) const;

private:
    std::map<std::string, detail::Input> named_;
    std::set<std::string> movable_;
    std::function<bool(const Progress&)> monitor_;
};

}  // namespace krylith
