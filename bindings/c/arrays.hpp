#pragma once

#include "bindings/c/handles.hpp"

// Checks of the plain arguments of krylith.h, and their C++ forms.
namespace krylith::bindings {

std::string string_of(const char* argument, const char* text);
inline std::complex<double> number(krylith_number value) { return {value.re, value.im}; }
Memory memory_from(krylith_memory memory);

/// As `scalar_number` counts.
int scalar_from(krylith_scalar scalar);
inline int scalar_of(const char* argument, krylith_vector x) {
    return static_cast<int>(get(argument, x).view.index());
}
void require_scalar(const char* argument, int actual, int expected);

template <Scalar T>
const View<T>& view_of(const char* argument, krylith_vector x) {
    require_scalar(argument, scalar_of(argument, x), scalar_number<T>);
    return std::get<View<T>>(x->view);
}

/// Calls `work` with the `Held<T>` of an operator.
template <class Work>
void with_operator(const char* argument, krylith_operator A, const Work& work) {
    std::visit(work, get(argument, A).held);
}

/// A whole entry point that does only that, with its argument A.
template <class Work>
krylith_status on_operator(const char* call, krylith_operator A, const Work& work) {
    return guarded(call, [&] { with_operator("A", A, work); });
}

void check_array(const char* argument, const krylith_array& array, int scalar);

template <Scalar T>
T* data_of(const char* argument, const krylith_array& array) {
    check_array(argument, array, scalar_number<T>);
    return static_cast<T*>(array.data);
}

template <Scalar T>
T* data_of(const char* argument, const krylith_array& array, Index rows, Index cols) {
    if (array.rows != rows || array.cols != cols)
        refuse(argument, " is ", array.rows, " x ", array.cols, "; expected ", rows, " x ", cols);
    return data_of<T>(argument, array);
}

template <Scalar T>
std::span<T> column_of(const char* argument, const krylith_array& array) {
    return {data_of<T>(argument, array, array.rows, 1), static_cast<std::size_t>(array.rows)};
}

Indices indices_of(const char* argument, const krylith_indices& indices);
/// From host memory, and then counted from 0.
std::vector<Index> read_indices(const char* argument, const krylith_indices& indices, int base);

/// The caller's room for `count` indices, checked before anything is computed.
class IndexOutput {
public:
    IndexOutput(const char* argument, const krylith_indices& room, Index count, int base);
    void write(std::span<const Index> indices) const;

private:
    const char* argument_;
    krylith_indices room_;
    int base_;
};

}  // namespace krylith::bindings
