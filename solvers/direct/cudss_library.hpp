#pragma once

#include <cuda_runtime_api.h>
#include <library_types.h>

#include <cstdint>
#include <string>

namespace krylith::detail {

/// The part of cuDSS 1's binary interface that is used here. Its licence keeps it out of this
/// project, so it is loaded at run time and needs no header.
struct Cudss {
    enum Status { success = 0, allocation_failed = 2, not_supported = 4 };
    enum Phase { analysis = 3, factorization = 4, solution = 0x3F0 };
    enum MatrixType { general = 0, symmetric = 1, hermitian = 2 };
    enum Triangles { both = 0, lower = 1 };
    enum Setting {
        matching = 3,
        solve_mode = 4,
        pivoting = 7,
        pivot_floor = 9,
        tree_levels = 17,
        deterministic_mode = 24
    };
    enum Datum {
        info = 0,
        factor_entries = 1,
        raised_pivots = 2,
        inertia = 3,
        diagonal = 8,
        user_order = 9,
        memory_estimates = 13,
        user_tree = 21,
        flops = 26
    };
    static constexpr int column_major = 0, from_zero = 0, transposed = 1, without_pivoting = 1;
    static constexpr int without_matching = 0, matching_by_product = 5, automatic_matching = 6;
    struct MemoryHandler {
        void* context;
        int (*allocate)(void* context, void** memory, std::size_t bytes, cudaStream_t stream);
        int (*release)(void* context, void* memory, std::size_t bytes, cudaStream_t stream);
        char name[64];
    };

    /// Null if it cannot be used; `cudss_obstacle` then says why.
    static const Cudss* loaded();

    int major = 0, minor = 0, patch = 0;
    /// The file of its threading layer, which lies beside it.
    std::string threading_layer{};

    int (*property)(libraryPropertyType which, int* value);
    int (*create)(void** handle);
    int (*destroy)(void* handle);
    int (*set_stream)(void* handle, cudaStream_t stream);
    int (*set_threading_layer)(void* handle, const char* file);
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
    int (*create_csr)(void** matrix, std::int64_t rows, std::int64_t cols, std::int64_t entries,
                      const void* offsets, const void* ends, const void* columns,
                      const void* values, cudaDataType offset_type, cudaDataType index_type,
                      cudaDataType type, int sort, int triangles, int base);
};

}  // namespace krylith::detail
