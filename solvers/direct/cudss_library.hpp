#pragma once

#include <cuda_runtime_api.h>
#include <library_types.h>

#include <cstdint>
#include <string>

namespace krylith::detail {

/// The part of cuDSS's binary interface that is used here. The library is the user's to install,
/// so it is loaded at run time and needs no header. Releases 0.7, 0.8 and 1 differ as noted.
struct Cudss {
    enum Status { success = 0, allocation_failed = 2, not_supported = 4 };
    enum Phase { analysis = 3, factorization = 4, solution = 0x3F0 };
    enum MatrixType { general = 0, symmetric = 1, hermitian = 2, real_definite = 3 };
    enum Triangles { both = 0, lower = 1 };
    static constexpr int column_major = 0, from_zero = 0;
    struct MemoryHandler {
        void* context;
        int (*allocate)(void* context, void** memory, std::size_t bytes, cudaStream_t stream);
        int (*release)(void* context, void* memory, std::size_t bytes, cudaStream_t stream);
        char name[64];
    };

    /// Null if it cannot be used; `cudss_obstacle` then says why.
    static const Cudss* loaded();

    int major = 0, minor = 0, patch = 0;
    constexpr bool is_0_7() const { return major == 0 && minor == 7; }
    /// The numbers of the settings and the results, and the values of two settings.
    static constexpr int matching = 3, info = 0, inertia = 3, without_matching = 0;
    constexpr int with_matching() const { return is_0_7() ? 1 : 5; }
    constexpr int pivoting() const { return is_0_7() ? 8 : 7; }
    constexpr int without_pivoting() const { return is_0_7() ? 2 : 1; }
    constexpr int deterministic_mode() const { return is_0_7() ? 25 : 24; }
    constexpr int memory_estimates() const { return is_0_7() ? 12 : 13; }

    int (*property)(libraryPropertyType which, int* value);
    int (*create)(void** handle);
    int (*destroy)(void* handle);
    int (*set_stream)(void* handle, cudaStream_t stream);
    int (*set_memory_handler)(void* handle, const MemoryHandler* handler);
    int (*create_config)(void** config);
    int (*destroy_config)(void* config);
    int (*set_config)(void* config, int setting, const void* value, std::size_t bytes);
    int (*create_data)(void* handle, void** data);
    int (*destroy_data)(void* handle, void* data);
    int (*get_data)(void* handle, void* data, int result, void* value, std::size_t bytes,
                    std::size_t* written);
    int (*set_data)(void* handle, void* data, int result, const void* value, std::size_t bytes);
    int (*create_dense)(void** matrix, std::int64_t rows, std::int64_t cols, std::int64_t ld,
                        const void* values, cudaDataType type, int layout);
    int (*set_values)(void* matrix, const void* values);
    int (*destroy_matrix)(void* matrix);
    int (*execute)(void* handle, int phase, void* config, void* data, void* A, void* x, void* b);

    /// A square matrix with 32-bit indices from 0.
    int create_csr(void** matrix, std::int64_t order, std::int64_t entries, const void* offsets,
                   const void* columns, const void* values, cudaDataType type, MatrixType sort,
                   Triangles triangles) const;
    template <class... IndexTypes>
    using CreateCsr = int (*)(void**, std::int64_t, std::int64_t, std::int64_t, const void*,
                              const void*, const void*, const void*, IndexTypes..., cudaDataType,
                              int, int, int);
    void* create_csr_symbol;
};

}  // namespace krylith::detail
