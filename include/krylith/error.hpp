#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace krylith {

/// Misuse, bad input or a device fault. A solve that does not converge is not an error.
class Error : public std::runtime_error {
public:
    enum class Kind { bad_input, out_of_memory, device };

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

}  // namespace detail
}  // namespace krylith
