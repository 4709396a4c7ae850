#include "bindings/c/arrays.hpp"

#include <algorithm>

namespace krylith::bindings {
namespace {

void require_base(int base) {
    if (base != 0 && base != 1) refuse("base is ", base, "; expected 0 or 1");
}

}  // namespace

std::string string_of(const char* argument, const char* text) {
    if (text == nullptr) refuse(argument, " is NULL; expected a string");
    return text;
}

Memory memory_from(krylith_memory memory) {
    if (memory != KRYLITH_ON_HOST && memory != KRYLITH_ON_DEVICE)
        refuse("memory is ", memory, "; expected KRYLITH_ON_HOST or KRYLITH_ON_DEVICE");
    return memory == KRYLITH_ON_HOST ? Memory::host : Memory::device;
}

int scalar_from(krylith_scalar scalar) {
    if (scalar < KRYLITH_FLOAT || scalar > KRYLITH_COMPLEX_DOUBLE)
        refuse("a scalar type is ", scalar, "; expected KRYLITH_FLOAT to KRYLITH_COMPLEX_DOUBLE");
    return scalar - KRYLITH_FLOAT;
}

void require_scalar(const char* argument, int actual, int expected) {
    constexpr const char* names[] = {"float", "double", "complex float", "complex double"};
    if (actual != expected)
        refuse(argument, " holds ", names[actual], "; expected ", names[expected]);
}

void check_array(const char* argument, const krylith_array& array, int scalar) {
    require_scalar(argument, scalar_from(array.scalar), scalar);
    if (array.rows < 0 || array.cols < 0)
        refuse(argument, " is ", array.rows, " x ", array.cols, "; expected sizes of 0 or more");
    if (array.ld < array.rows)
        refuse(argument, " has the leading dimension ", array.ld, "; expected at least its ",
               array.rows, " rows, each column without gaps");
    if (array.data == nullptr && array.rows > 0 && array.cols > 0)
        refuse("the data of ", argument, " is NULL");
}

Indices indices_of(const char* argument, const krylith_indices& indices) {
    if (indices.bits != 32 && indices.bits != 64)
        refuse(argument, " has ", indices.bits, " bits; expected 32 or 64");
    if (indices.count < 0) refuse(argument, " has ", indices.count, " items; expected 0 or more");
    if (indices.data == nullptr && indices.count > 0) refuse("the data of ", argument, " is NULL");
    return indices.bits == 32 ? Indices(static_cast<std::int32_t*>(indices.data), indices.count)
                              : Indices(static_cast<std::int64_t*>(indices.data), indices.count);
}

std::vector<Index> read_indices(const char* argument, const krylith_indices& indices, int base) {
    require_base(base);
    std::vector<Index> read(static_cast<std::size_t>(indices_of(argument, indices).size()));
    for (Index k = 0; k < indices.count; ++k) {
        const Index given = indices.bits == 32 ? static_cast<std::int32_t*>(indices.data)[k]
                                               : static_cast<std::int64_t*>(indices.data)[k];
        if (given < base) refuse(argument, " holds ", given, "; expected ", base, " or more");
        read[k] = given - base;
    }
    return read;
}

IndexOutput::IndexOutput(const char* argument, const krylith_indices& room, Index count, int base)
    : argument_(argument), room_(room), base_(base) {
    require_base(base);
    if (indices_of(argument, room).size() < count)
        refuse(argument, " has ", room.count, " items; expected ", count);
}

void IndexOutput::write(std::span<const Index> indices) const {
    const auto write_to = [&](auto* place) {
        for (const Index index : indices) *place++ = index + base_;
    };
    if (room_.bits == 64) return write_to(static_cast<std::int64_t*>(room_.data));
    if (std::any_of(indices.begin(), indices.end(), [](Index index) { return index >= INT32_MAX; }))
        refuse(argument_, " has 32 bits; expected 64, for numbers past 2^31");
    write_to(static_cast<std::int32_t*>(room_.data));
}

}  // namespace krylith::bindings
