#include <krylith/error.hpp>

namespace krylith::detail {

std::string Printed::join(std::initializer_list<Printed> parts) {
    std::ostringstream out;
    out.imbue(std::locale::classic());
    for (const Printed& part : parts) part.print_(out, part.value_);
    return out.str();
}

void refuse_parts(std::initializer_list<Printed> parts, Error::Cause cause,
                  std::string_view input) {
    throw Error(Error::Kind::bad_input, Printed::join(parts), cause, std::string(input));
}

}  // namespace krylith::detail
