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

    Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
    Kind kind() const noexcept { return kind_; }

private:
    Kind kind_;
};

namespace detail {

template <class... Parts>
std::string text(const Parts&... parts) {
    std::ostringstream out;
    out.imbue(std::locale::classic());
    (out << ... << parts);
    return out.str();
}

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
    throw Error(Error::Kind::bad_input, text(parts...));
}

/// The one of `known` that takes the fewest edits to reach.
std::string nearest_name(std::string_view name, const std::vector<std::string>& known);
/// Refuses `what` for being `name`, and gives the known names with the nearest of them.
[[noreturn]] void refuse_name(const std::string& what, std::string_view name,
                              const std::vector<std::string>& known);

}  // namespace detail
}  // namespace krylith
