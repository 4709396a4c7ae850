#include "io/files/petsc_scalars.hpp"

#include <bit>
#include <charconv>
#include <cmath>
#include <set>

namespace krylith::detail {
namespace {

using Words = std::pair<std::uint64_t, std::uint64_t>;

/// The halves of the first different values that are not zero. A repeated one is no new evidence.
std::set<Words> sample_of(std::string_view values, int size) {
    std::set<Words> sample;
    for (std::size_t k = 0; k + size <= values.size() && sample.size() < 256; k += size) {
        const Words halves{unpack(&values[k], size / 2, true),
                           unpack(&values[k + size / 2], size / 2, true)};
        if (halves != Words{}) sample.insert(halves);
    }
    return sample;
}

int exponent_of_float(std::uint64_t bits) { return static_cast<int>(bits >> 23 & 0xFF); }

template <std::floating_point R>
int decimal_digits(R value) {
    char text[32];
    const char* end = std::to_chars(text, std::end(text), value, std::chars_format::scientific).ptr;
    return static_cast<int>(std::count_if(+text, std::find(text, text + (end - text), 'e'),
                                          [](char letter) { return letter >= '0'; }));
}

/// The bits that it takes to write down a field of a number: all of them, or the leading ones with
/// their count, or decimal digits with theirs.
double field_length(std::uint64_t field, int width, int digits) {
    const int leading = field == 0 ? 0 : width - std::countr_zero(field);
    return std::min({width + 1.0, leading + 5.0, 3.33 * std::max(digits, 0) + 2});
}

/// The binary logarithm of the odds for complex floats against doubles, as the bits that one
/// reading saves over the other. A double's lower half is random unless the number is round, and an
/// imaginary part is about as large as its real one.
double odds_of_complex_floats(const std::set<Words>& sample) {
    double odds = 0;
    // Multiples by a power of two repeat their digits, which is no new evidence.
    std::set<Words> seen;
    for (const auto& [upper, lower] : sample) {
        if (!seen.emplace(lower == 0 ? upper & 0xFFFFF : 0, lower).second) continue;
        const int digits = decimal_digits(std::bit_cast<double>(upper << 32 | lower));
        const auto as_float = [](std::uint64_t bits) {
            const auto value = std::bit_cast<float>(static_cast<std::uint32_t>(bits));
            return field_length(bits & 0x7FFFFF, 23, decimal_digits(value));
        };
        if (lower == 0) {
            // With few bits, both readings give round numbers.
            if ((upper & 0xFF) != 0)
                odds += field_length(upper & 0xFFFFF, 20, digits) - as_float(upper) - 2;
            continue;
        }
        const int real = exponent_of_float(upper),
                  gap = std::abs(exponent_of_float(lower) - (real == 0 ? 127 : real));
        odds += field_length(lower, 32, digits - 6) - as_float(lower) -
                (gap <= 8    ? 6
                 : gap <= 32 ? 9
                             : 17);
        // As a double, two round parts make a few bits far behind a few others.
        if (gap <= 8 && (upper & 0xFFF) == 0 && (lower & 0x7FFF) == 0) odds += 8;
    }
    return odds;
}

/// About the bits that it takes to write a number down. A long one has all of some format's digits.
double length_of(int exponent, int digits) {
    return 2 * std::log2(1 + std::abs(exponent)) + (digits <= 24   ? digits
                                                    : digits <= 52 ? 52
                                                                   : 112);
}

double length_as_double(std::uint64_t bits) {
    if (bits << 1 == 0) return 0;
    return length_of(static_cast<int>(bits >> 52 & 0x7FF) - 1023,
                     64 - std::countr_zero(bits << 12));
}

double length_as_quadruple(const Words& halves) {
    const auto [upper, lower] = halves;
    return length_of(
        static_cast<int>(upper >> 48 & 0x7FFF) - 16383,
        lower != 0 ? 112 - std::countr_zero(lower) : 64 - std::countr_zero(upper << 16));
}

double unpack_quadruple(const Bytes& file, const char* bytes) {
    const std::uint64_t upper = unpack(bytes, 8, true), lower = unpack(bytes + 8, 8, true),
                        digits = (upper << 16 >> 1) | lower >> 49;
    const int exponent = static_cast<int>(upper >> 48 & 0x7FFF);
    double size =
        std::ldexp(static_cast<double>(digits | std::uint64_t{1} << 63), exponent - 16446);
    if (exponent == 0x7FFF && digits != 0) size = NAN;
    if (exponent != 0x7FFF && std::isinf(size))
        file.refuse("a value is out of the range of double");
    return upper >> 63 != 0 ? -size : size;
}

int part_size(PetscScalar scalar) { return 4 << static_cast<int>(scalar) % 3; }

}  // namespace

PetscScalar scalar_of(const Bytes& file, std::string_view values, int size) {
    using enum PetscScalar;
    if (size == 4) return float32;
    if (size == 32) return complex256;
    const std::set<Words> sample = sample_of(values, size);
    // Doubles are by far the most common, so it takes long odds to rule them out.
    if (size == 8) return odds_of_complex_floats(sample) >= 14 ? complex64 : float64;
    double saved = 0;
    for (const Words& halves : sample)
        saved += length_as_quadruple(halves) - length_as_double(halves.first) -
                 length_as_double(halves.second);
    // A long quadruple goes on into its lower half, even if it was made from a double.
    if (std::ranges::all_of(sample, [](const Words& halves) { return halves.second == 0; })) {
        for (const Words& halves : sample) saved += (halves.first & 0xFF) != 0 ? 4 : 0;
    }
    // Both types write 2 alike.
    if (sample.empty() || sample == std::set{Words{std::bit_cast<std::uint64_t>(2.0), 0}})
        return complex128;
    if (std::abs(saved) < 2.0 * static_cast<double>(sample.size()))
        file.refuse(
            "the values make as much sense as complex doubles as they do in quadruple precision; "
            "have PETSc write Matrix Market, with the viewer format ascii_matrixmarket");
    return saved > 0 ? complex128 : float128;
}

const char* to_string(PetscScalar scalar) {
    constexpr const char* names[] = {
        "float",         "double",         "quadruple precision",
        "complex float", "complex double", "complex quadruple precision"};
    return names[static_cast<int>(scalar)];
}

bool is_complex_type(PetscScalar scalar) { return scalar >= PetscScalar::complex64; }

Numbers unpack_values(const Bytes& file, std::string_view values, PetscScalar scalar) {
    const int size = part_size(scalar);
    Numbers all;
    for (std::size_t k = 0; k < values.size(); k += size) {
        (is_complex_type(scalar) && k / size % 2 == 1 ? all.imaginary : all.real)
            .push_back(size == 16 ? unpack_quadruple(file, &values[k])
                                  : unpack_real(&values[k], size, true));
    }
    return all;
}

bool is_cut_in_half(std::string_view values, PetscScalar scalar, bool is_dense) {
    if (scalar != PetscScalar::float32 && scalar != PetscScalar::float64) return false;
    const std::set<Words> pairs = sample_of(values, 2 * part_size(scalar));
    Index zeros = 0, strays = 0;
    for (const auto& [first, second] : pairs) {
        zeros += second == 0 ? 1 : 0;
        strays += scalar == PetscScalar::float32 && first != 0 && second != 0 &&
                          std::abs(exponent_of_float(first) - exponent_of_float(second)) > 40
                      ? 1
                      : 0;
    }
    // Zeros in every other place are ordinary in a vector, as of a point load.
    return (!is_dense && std::ssize(values) >= Index{8} * part_size(scalar) && !pairs.empty() &&
            zeros == std::ssize(pairs)) ||
           (strays >= 4 && 2 * strays >= std::ssize(pairs));
}

void reconsider_doubles(const Bytes& file, Contents& contents, bool is_expected) {
    if (contents.header.eight_bytes != MarketHeader::EightBytes::doubles) return;
    const auto halves = [](double value) {
        const auto bits = std::bit_cast<std::uint64_t>(value);
        return Words{bits >> 32, bits & 0xFFFFFFFF};
    };
    std::set<Words> sample;
    for (const double value : contents.values.real) {
        if (sample.size() < 256) sample.insert(halves(value));
    }
    const double odds = odds_of_complex_floats(sample);
    if (odds <= -5) return;
    if (odds < 5 && !is_expected)
        file.refuse(
            "the values could be doubles or complex floats; read doubles as double or complex "
            "double, and have PETSc write complex floats with the viewer format "
            "ascii_matrixmarket");
    for (Numbers* numbers : {&contents.values, &contents.rhs, &contents.guess}) {
        for (double& value : numbers->real) {
            const auto [upper, lower] = halves(value);
            value = std::bit_cast<float>(static_cast<std::uint32_t>(upper));
            numbers->imaginary.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(lower)));
        }
    }
    MarketHeader& header = contents.header;
    header.field = Field::complex;
    header.eight_bytes = MarketHeader::EightBytes::complex_floats;
    header.file_format += ", read as complex float";
}

}  // namespace krylith::detail
