#pragma once

#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace krylith {

/// Misuse, bad input or a device fault. A solve that reports does not throw for want of
/// convergence.
class Error : public std::runtime_error {
public:
    enum class Kind { bad_input, out_of_memory, device, not_converged };

    /// Why `bad_input` was refused, for code that would try something else.
    enum class Cause {
        other,
        /// One of a solver's `Inputs`, which `input()` names.
        input,
        /// A factorization found the matrix singular, or not definite where it must be.
        singular,
        not_hermitian,
        /// Work inside a graph has waited for the device, copied to or from it, or allocated.
        in_graph
    };

    Error(Kind kind, const std::string& message, Cause cause = Cause::other, std::string input = {})
        : std::runtime_error(message), kind_(kind), cause_(cause), input_(std::move(input)) {}
    Kind kind() const noexcept { return kind_; }
    Cause cause() const noexcept { return cause_; }
    const std::string& input() const noexcept { return input_; }

private:
    Kind kind_;
    Cause cause_;
    std::string input_;
};

namespace detail {

/// One part of a message. It has no type of its own, so that each message does not compile a
/// stream.
class Printed {
public:
    template <class Value>
    Printed(const Value& value) : value_(&value), print_(print<Value>) {}
    Printed(const char* letters)
        : value_(letters),
          print_([](std::ostream& out, const void* own) { out << static_cast<const char*>(own); }) {
    }
    /// Such as `std::fixed`.
    Printed(std::ios_base& (&manipulator)(std::ios_base&))
        : value_(reinterpret_cast<const void*>(&manipulator)),
          print_([](std::ostream& out, const void* own) {
              out << reinterpret_cast<std::ios_base& (*)(std::ios_base&)>(const_cast<void*>(own));
          }) {}

    static std::string join(std::initializer_list<Printed> parts);

private:
    template <class Value>
    static void print(std::ostream& out, const void* value) {
        out << *static_cast<const Value*>(value);
    }

    const void* value_;
    void (*print_)(std::ostream&, const void*);
};

[[noreturn]] void refuse_parts(std::initializer_list<Printed> parts,
                               Error::Cause cause = Error::Cause::other,
                               std::string_view input = {});

template <class... Parts>
std::string text(const Parts&... parts) {
    return Printed::join({parts...});
}

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
    refuse_parts({parts...});
}

template <class... Parts>
[[noreturn]] void refuse_for(Error::Cause cause, const Parts&... parts) {
    refuse_parts({parts...}, cause);
}

template <class... Parts>
[[noreturn]] void refuse_input(const std::string& name, const Parts&... parts) {
    refuse_parts({parts...}, Error::Cause::input, name);
}

/// Runs checks that do not communicate, and puts what they refuse down to that input.
template <class Checks>
void check_input(const std::string& name, const Checks& checks) {
    try {
        checks();
    } catch (const Error& error) {
        if (error.kind() == Error::Kind::bad_input) refuse_input(name, error.what());
        throw;
    }
}

/// The one of `known` that takes the fewest edits to reach.
std::string nearest_name(std::string_view name, const std::vector<std::string>& known);
/// Refuses `what` for being `name`, and gives the known names with the nearest of them.
[[noreturn]] void refuse_name(const std::string& what, std::string_view name,
                              const std::vector<std::string>& known);

}  // namespace detail
}  // namespace krylith
