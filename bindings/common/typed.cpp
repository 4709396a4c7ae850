#include "bindings/common/typed.hpp"

#include <cctype>

#if KRYLITH_WITH_CUDA
#include <krylith/cuda.hpp>
#endif

namespace krylith::bindings {

int choice_of(const char* argument, char letter, std::string_view letters) {
    const std::size_t place =
        letters.find(static_cast<char>(std::toupper(static_cast<unsigned char>(letter))));
    if (place == std::string_view::npos)
        detail::refuse(argument, " is '", letter == 0 ? ' ' : letter,
                       "'; expected one of the letters ", letters);
    return static_cast<int>(place);
}

Format format_named(const std::string& name) {
    std::vector<std::string> known;
    for (const Format format : {Format::automatic, Format::sliced, Format::tiles, Format::csr,
                                Format::ell, Format::dense}) {
        if (name == known.emplace_back(to_string(format))) return format;
    }
    detail::refuse_name("the format", name, known);
}

CudaStream stream_of(const Device& device) {
#if KRYLITH_WITH_CUDA
    if (device.is_cuda()) return cuda::stream(device);
#endif
    detail::refuse("the device is ", device.name(), ", which has no stream");
}

}  // namespace krylith::bindings
