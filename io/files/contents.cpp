#include "io/files/contents.hpp"

#include <bit>

#include "io/files/limits.hpp"

namespace krylith::detail {

void Contents::place_densely(bool by_rows) {
    header.dense = true;
    header.stored_entries = values.size();
    for (Index k = 0; k < values.size(); ++k) {
        row_indices.push_back(by_rows ? k / header.cols : k % header.rows);
        col_indices.push_back(by_rows ? k % header.cols : k / header.rows);
    }
}

void Contents::place_compressed(const Bytes& file, const std::vector<Index>& offsets,
                                std::vector<Index> indices, bool by_rows, int base) {
    const char* line = by_rows ? "row" : "column";
    const Index lines = by_rows ? header.rows : header.cols;
    if (std::ssize(offsets) != lines + 1)
        file.refuse("there are ", offsets.size(), " ", line, " pointers; expected ", lines + 1);
    if (offsets.front() != base || offsets.back() != std::ssize(indices) + base) {
        file.refuse("the ", line, " pointers run from ", offsets.front(), " to ", offsets.back(),
                    "; expected ", base, " to ", std::ssize(indices) + base);
    }
    if (const auto fall = std::ranges::is_sorted_until(offsets); fall != offsets.end())
        file.refuse("the pointers fall after ", line, " ", fall - offsets.begin() - 1 + base);
    std::vector<Index>& own = by_rows ? row_indices : col_indices;
    for (Index k = 0; k < lines; ++k) own.resize(offsets[k + 1] - base, k);
    for (Index& index : indices) index = index < 0 ? index : index - base;
    (by_rows ? col_indices : row_indices) = std::move(indices);
    check_places(file, base);
}

void Contents::check_places(const Bytes& file, int base) const {
    if (std::ssize(row_indices) != values.size() || std::ssize(col_indices) != values.size()) {
        file.refuse("there are ", values.size(), " values for ", row_indices.size(), " rows and ",
                    col_indices.size(), " columns; expected as many of each");
    }
    const auto check = [&](const char* what, Index index, Index limit) {
        if (index >= 0 && index < limit) return;
        file.refuse("an entry's ", what, " is ", index + base, ", which is out of range; expected ",
                    base, " to ", limit - 1 + base);
    };
    for (const Index row : row_indices) check("row", row, header.rows);
    for (const Index col : col_indices) check("column", col, header.cols);
}

void Contents::mirror(const Bytes& file) {
    if (header.symmetry == Symmetry::general) return;
    bool has_lower = false, has_upper = false;
    for (Index k = 0, stored = values.size(); k < stored; ++k) {
        const Index row = row_indices[k], col = col_indices[k];
        if (row == col && header.symmetry == Symmetry::skew_symmetric && values[k] != 0.0)
            file.refuse("a skew-symmetric matrix cannot have a nonzero on its diagonal");
        if (row == col) continue;
        (row > col ? has_lower : has_upper) = true;
        row_indices.push_back(col);
        col_indices.push_back(row);
        values.add(mirror_of(values[k], header.symmetry), header.field == Field::complex);
    }
    if (has_lower && has_upper) {
        file.refuse(
            "entries lie on both sides of the diagonal, but the header says that one side is "
            "mirrored; if the file holds the whole matrix, call it unsymmetric");
    }
}

Numbers Contents::columns(const Bytes& file) const {
    require_memory(file, static_cast<double>(header.rows) * static_cast<double>(header.cols), 0);
    Numbers dense{std::vector<double>(header.rows * header.cols)};
    if (!values.imaginary.empty()) dense.imaginary = dense.real;
    for (Index k = 0; k < values.size(); ++k) {
        const Index place = row_indices[k] + col_indices[k] * header.rows;
        dense.real[place] += values.real[k];
        if (!values.imaginary.empty()) dense.imaginary[place] += values.imaginary[k];
    }
    return dense;
}

double unpack_real(const char* bytes, int size, bool is_big_endian) {
    const std::uint64_t bits = unpack(bytes, size, is_big_endian);
    return size == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                     : std::bit_cast<double>(bits);
}

}  // namespace krylith::detail
