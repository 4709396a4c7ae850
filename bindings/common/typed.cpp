#include "bindings/common/typed.hpp"

#include <cctype>
#include <charconv>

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
    for (const Format format :
         {Format::automatic, Format::sliced, Format::csr, Format::ell, Format::dense}) {
        if (name == known.emplace_back(to_string(format))) return format;
    }
    recipes::refuse_name("the format", name, known);
}

int ordinal_named(const std::string& name) {
    if (name == "auto") return Device::cuda_count() > 0 ? 0 : -1;
    if (name == "host") return -1;
    if (name == "cuda") return 0;
    if (name.starts_with("cuda:")) {
        int ordinal = -1;
        const char* end = name.data() + name.size();
        if (std::from_chars(name.data() + 5, end, ordinal).ptr == end && ordinal >= 0)
            return ordinal;
    }
    recipes::refuse_name("the device", name, {"auto", "host", "cuda", "cuda:N"});
}

CudaStream stream_of(const Device& device) {
#if KRYLITH_WITH_CUDA
    if (device.is_cuda()) return cuda::stream(device);
#endif
    detail::refuse("the device is ", device.name(), ", which has no stream");
}

}  // namespace krylith::bindings
