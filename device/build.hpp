#pragma once

#include <krylith/types.hpp>

namespace krylith::detail {

/// For `if constexpr` around calls into the CUDA-only sources.
inline constexpr bool built_with_cuda = KRYLITH_WITH_CUDA;

}  // namespace krylith::detail

#ifdef KRYLITH_TWO_SCALARS
#define KRYLITH_INSTANTIATE_CLASS(name) \
    template class name<double>;        \
    template class name<std::complex<float>>
#else
#define KRYLITH_INSTANTIATE_CLASS(name)       \
    template class name<float>;               \
    template class name<double>;              \
    template class name<std::complex<float>>; \
    template class name<std::complex<double>>
#endif
