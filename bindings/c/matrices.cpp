#include <algorithm>

#include "bindings/c/arrays.hpp"

using namespace krylith;
using namespace krylith::bindings;

namespace {

using Form = SparseIndices::Form;

void create_sparse(krylith_device device, const char* format, const SparseIndices& indices,
                   const krylith_array& values, krylith_operator* A) {
    with_scalar(scalar_from(values.scalar), [&]<Scalar T>() {
        create(
            "A", A,
            Held<T>::sparse(get("device", device).device, indices, column_of<T>("values", values),
                            format_named(string_of("format", format))));
    });
}

}  // namespace

krylith_status krylith_matrix_from_csr(krylith_device device, const char* format, int64_t rows,
                                       int64_t cols, const krylith_indices row_offsets,
                                       const krylith_indices col_indices,
                                       const krylith_array values, int base, krylith_memory memory,
                                       krylith_operator* A) {
    return guarded(__func__, [&] {
        create_sparse(device, format,
                      {Form::csr, rows, cols, indices_of("row_offsets", row_offsets),
                       indices_of("col_indices", col_indices), base, memory_from(memory)},
                      values, A);
    });
}

krylith_status krylith_matrix_from_csc(krylith_device device, const char* format, int64_t rows,
                                       int64_t cols, const krylith_indices col_offsets,
                                       const krylith_indices row_indices,
                                       const krylith_array values, int base, krylith_memory memory,
                                       krylith_operator* A) {
    return guarded(__func__, [&] {
        create_sparse(device, format,
                      {Form::csc, rows, cols, indices_of("col_offsets", col_offsets),
                       indices_of("row_indices", row_indices), base, memory_from(memory)},
                      values, A);
    });
}

krylith_status krylith_matrix_from_coo(krylith_device device, const char* format, int64_t rows,
                                       int64_t cols, const krylith_indices row_indices,
                                       const krylith_indices col_indices,
                                       const krylith_array values, int base, krylith_memory memory,
                                       krylith_operator* A) {
    return guarded(__func__, [&] {
        create_sparse(device, format,
                      {Form::coo, rows, cols, indices_of("row_indices", row_indices),
                       indices_of("col_indices", col_indices), base, memory_from(memory)},
                      values, A);
    });
}

krylith_status krylith_matrix_from_bsr(krylith_device device, const char* format, int64_t rows,
                                       int64_t cols, int64_t block_size, char order,
                                       const krylith_indices row_offsets,
                                       const krylith_indices col_indices,
                                       const krylith_array values, int base, krylith_memory memory,
                                       krylith_operator* A) {
    return guarded(__func__, [&] {
        if (block_size != static_cast<int>(block_size))
            detail::refuse("block_size is ", block_size, "; expected 1 to ", INT32_MAX);
        create_sparse(device, format,
                      {Form::bsr, rows, cols, indices_of("row_offsets", row_offsets),
                       indices_of("col_indices", col_indices), base, memory_from(memory),
                       static_cast<int>(block_size), choice_of("order", order, "RC") == 1},
                      values, A);
    });
}

krylith_status krylith_matrix_from_file(krylith_device device, const char* format,
                                        krylith_scalar scalar, const char* path,
                                        krylith_operator* A) {
    return guarded(__func__, [&] {
        const Format chosen = format_named(string_of("format", format));
        const Device& target = get("device", device).device;
        with_scalar(scalar_from(scalar), [&]<Scalar T>() {
            const MarketData<T> data = MarketReader(string_of("path", path)).read<T>();
            const CooArrays<T> arrays = data.arrays();
            const auto held = Held<T>::sparse(
                target,
                {Form::coo, arrays.rows, arrays.cols, arrays.row_indices, arrays.col_indices, 0,
                 Memory::host},
                arrays.values,
                chosen == Format::automatic && data.header.dense ? Format::dense : chosen);
            detail::forget_order(held.matrix());
            create("A", A, held);
        });
    });
}

krylith_status krylith_matrix_convert(krylith_operator A, const char* format,
                                      krylith_operator* converted) {
    return on_operator(__func__, A, [&]<Scalar T>(const Held<T>& held) {
        create("converted", converted,
               Held<T>::converted(held.matrix(), format_named(string_of("format", format))));
    });
}

krylith_status krylith_matrix_set_values(krylith_operator A, const krylith_array values,
                                         krylith_memory memory) {
    return on_operator(__func__, A, [&]<Scalar T>(const Held<T>& held) {
        held.matrix().set_values(column_of<T>("values", values), memory_from(memory));
    });
}

krylith_status krylith_matrix_entries(krylith_operator A, int64_t* entries) {
    return on_operator(__func__, A, [&](const auto& held) {
        place_for("entries", entries) = held.matrix().entries();
    });
}

krylith_status krylith_matrix_block_size(krylith_operator A, int64_t* block_size) {
    return on_operator(__func__, A, [&](const auto& held) {
        place_for("block_size", block_size) = held.matrix().block_size();
    });
}

krylith_status krylith_matrix_read_csr(krylith_operator A, krylith_indices row_offsets,
                                       krylith_indices col_indices, krylith_array values,
                                       int base) {
    return on_operator(__func__, A, [&]<Scalar T>(const Held<T>& held) {
        const HostCsr<T> csr = held.matrix().to_host();
        const IndexOutput offsets("row_offsets", row_offsets, csr.rows + 1, base),
            columns("col_indices", col_indices, std::ssize(csr.values), base);
        T* room =
            data_of<T>("values", values, std::max<Index>(values.rows, std::ssize(csr.values)), 1);
        offsets.write(csr.row_offsets);
        columns.write(csr.col_indices);
        std::copy(csr.values.begin(), csr.values.end(), room);
    });
}

krylith_status krylith_matrix_pitch(krylith_operator A, int64_t* pitch) {
    return on_operator(__func__, A,
                       [&](const auto& held) { place_for("pitch", pitch) = held.pitch(); });
}

krylith_status krylith_dense_create(krylith_device device, krylith_scalar scalar, int64_t rows,
                                    int64_t cols, krylith_operator* A) {
    return guarded(__func__, [&] {
        with_scalar(scalar_from(scalar), [&]<Scalar T>() {
            create("A", A, Held<T>(DenseMatrix<T>(get("device", device).device, rows, cols)));
        });
    });
}

krylith_status krylith_dense_write(krylith_operator A, const krylith_array host) {
    return on_operator(__func__, A, [&]<Scalar T>(const Held<T>& held) {
        held.dense().write(data_of<T>("host", host, held.op().rows(), held.op().cols()), host.ld);
    });
}

krylith_status krylith_dense_read(krylith_operator A, krylith_array host) {
    return on_operator(__func__, A, [&]<Scalar T>(const Held<T>& held) {
        held.dense().read(data_of<T>("host", host, held.op().rows(), held.op().cols()), host.ld);
    });
}

krylith_status krylith_dense_view(krylith_operator A, krylith_vector* elements) {
    return on_operator(__func__, A, [&]<Scalar T>(const Held<T>& held) {
        create("elements", elements, held.dense().writable_view(),
               std::make_shared<DenseMatrix<T>>(held.dense()));
    });
}
