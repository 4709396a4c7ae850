#pragma once

#include <krylith/market.hpp>

#include "io/files/bytes.hpp"

namespace krylith::detail {

using Field = MarketHeader::Field;
using Symmetry = MarketHeader::Symmetry;

template <Scalar T>
T mirror_of(T value, Symmetry symmetry) {
    if constexpr (is_complex<T>) {
        if (symmetry == Symmetry::hermitian) return std::conj(value);
    }
    return symmetry == Symmetry::skew_symmetric ? -value : value;
}

/// Real or complex, as the file has them.
struct Numbers {
    std::vector<double> real{};
    /// Empty for real numbers.
    std::vector<double> imaginary{};

    Index size() const { return std::ssize(real); }
    std::complex<double> operator[](Index k) const {
        return {real[k], imaginary.empty() ? 0 : imaginary[k]};
    }
    void add(std::complex<double> value, bool is_complex) {
        real.push_back(value.real());
        if (is_complex) imaginary.push_back(value.imag());
    }
};

/// A `MarketData` whose scalar type is still to be chosen.
struct Contents {
    MarketHeader header{};
    std::vector<Index> row_indices{}, col_indices{};
    Numbers values{}, rhs{}, guess{};

    /// Gives the values the places of a dense matrix.
    void place_densely(bool by_rows);
    /// Gives the values the places of compressed rows, or else columns, which count from `base`.
    void place_compressed(const Bytes& file, const std::vector<Index>& offsets,
                          std::vector<Index> indices, bool by_rows, int base);
    /// Refuses a place outside the matrix. Its message counts from `base`.
    void check_places(const Bytes& file, int base) const;
    /// Adds the entries that the header's symmetry implies.
    void mirror(const Bytes& file);
    /// The values as whole columns.
    Numbers columns(const Bytes& file) const;
};

/// An unsigned number of up to 8 bytes.
inline std::uint64_t unpack(const char* bytes, int size, bool is_big_endian) {
    std::uint64_t bits = 0;
    for (int k = 0; k < size; ++k)
        bits = bits << 8 | static_cast<unsigned char>(bytes[is_big_endian ? k : size - 1 - k]);
    return bits;
}

inline Index unpack_signed(const char* bytes, int size, bool is_big_endian) {
    const int unused = 64 - 8 * size;
    return static_cast<Index>(unpack(bytes, size, is_big_endian) << unused) >> unused;
}

/// A float or a double.
double unpack_real(const char* bytes, int size, bool is_big_endian);

}  // namespace krylith::detail
