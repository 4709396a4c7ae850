#pragma once

#include <cstring>

#include <krylith/kernels/number.hpp>

// What the accurate residual learns about each row while it reads the entries anyway. So it is
// never out of date, and sums, multiples and transposes of matrices have it too.
namespace krylith::detail {

/// The e for which a finite `size` above 0 lies in [0.5, 1) times 2^e.
KRYLITH_FUNCTION int binary_exponent(double size) {
    int exponent = 0;
    std::frexp(size, &exponent);
    return exponent;
}

/// `value` times 2^exponent, which itself need not be a double.
template <class N>
KRYLITH_FUNCTION auto times_power(N value, int exponent) {
    return kernels::widen(value) * std::ldexp(1.0, exponent / 2) *
           std::ldexp(1.0, exponent - exponent / 2);
}

/// A row in 8 bytes. Sizes are powers of two.
struct alignas(8) RowProfile {
    static constexpr std::int16_t nothing = INT16_MIN;
    static constexpr std::uint8_t not_dominant = 255, no_margin = 254;

    /// The exponents of the largest entry and of (|A| |x|)_i, or `nothing`.
    std::int16_t largest, terms;
    /// How far the diagonal entry lies above the strongest other one, within 127 either way.
    std::int8_t diagonal;
    /// How far the weakest link lies below the strongest.
    std::uint8_t contrast;
    /// How far the diagonal entry's excess over the other entries lies below it.
    std::uint8_t margin;
    /// The sum of the other entries over the diagonal one, in 32nds.
    std::uint8_t radius;

    KRYLITH_FUNCTION bool is_empty() const { return largest == nothing; }
    /// The exponent of the diagonal entry, or without one of the largest.
    KRYLITH_FUNCTION int own_size() const {
        return diagonal < 0 && diagonal != INT8_MIN ? largest + diagonal : largest;
    }
    /// Whether the exponent of the strongest entry beside the diagonal is known, and that.
    KRYLITH_FUNCTION bool has_link() const { return diagonal != INT8_MIN && diagonal != INT8_MAX; }
    KRYLITH_FUNCTION int link() const { return diagonal > 0 ? largest - diagonal : largest; }
    /// The same, or that of its link to the ground if that is weaker.
    KRYLITH_FUNCTION int least_link() const {
        return margin < no_margin && largest - margin < link() ? largest - margin : link();
    }
    /// As for an operator, of which only the size is known.
    KRYLITH_FUNCTION static RowProfile of_size(double size) {
        const bool is_known = size > 0 && kernels::is_finite(size);
        return {is_known ? static_cast<std::int16_t>(binary_exponent(size)) : nothing,
                nothing,
                INT8_MIN,
                0,
                not_dominant,
                UINT8_MAX};
    }
};

/// Sums over some entries of a row, from which its profile follows.
template <Scalar T>
struct RowEntries {
    /// The diagonal entry, and the sum of all.
    kernels::Wide<T> diagonal, net;
    /// The sum and the largest of the other entries' magnitudes, and the sum of |a_ij| |x_j|.
    double others, strongest, terms;
    /// A bit for each pair of exponents that those entries have. The least of them alone might be
    /// what rounding has left of a zero.
    std::uint64_t sizes;

    KRYLITH_FUNCTION void add(kernels::Number<T> entry, kernels::Wide<T> x, bool is_diagonal) {
        using namespace kernels;
        const double size = magnitude(entry);
        terms += size * (std::fabs(real(x)) + std::fabs(imag(x)));
        net += widen(entry);
        if (is_diagonal) diagonal += widen(entry);
        if (is_diagonal || size == 0) return;
        others += size;
        strongest = larger(strongest, size);
        sizes |= std::uint64_t{1} << place_of(size);
    }
    KRYLITH_FUNCTION void operator+=(const RowEntries& other) {
        diagonal += other.diagonal;
        net += other.net;
        others += other.others;
        strongest = std::fmax(strongest, other.strongest);
        terms += other.terms;
        sizes |= other.sizes;
    }
    KRYLITH_FUNCTION RowEntries times(kernels::Wide<T> factor) const {
        const double size = kernels::magnitude(factor);
        return {diagonal * factor,
                net * factor,
                others * size,
                strongest * size,
                terms * size,
                size == 0 ? 0 : rotated(sizes, place_of(strongest * size) - place_of(strongest))};
    }

    /// `boost` is the factor that x came with.
    KRYLITH_FUNCTION RowProfile profile(double boost) const {
        using namespace kernels;
        constexpr double epsilon = sizeof(Real<T>) == sizeof(float) ? FLT_EPSILON : DBL_EPSILON;
        const double own = magnitude(diagonal), largest = std::fmax(own, strongest),
                     excess = own - others, rounding = std::fmax(4 * epsilon, 4e-14) * own;
        RowProfile row = RowProfile::of_size(largest);
        if (row.is_empty()) return row;
        if (terms > 0 && is_finite(terms))
            row.terms =
                static_cast<std::int16_t>(binary_exponent(terms) - binary_exponent(boost) + 1);
        if (own > 0) {
            const int above = strongest == 0 ? INT8_MAX : gap(own, strongest) - gap(strongest, own);
            row.diagonal = static_cast<std::int8_t>(above > 127    ? 127
                                                    : above < -127 ? -127
                                                                   : above);
        }
        if (excess >= -rounding) row.margin = excess > rounding ? gap(own, excess) : row.no_margin;
        if (others < 7.9 * own) row.radius = static_cast<std::uint8_t>(32 * (others / own));
        if (strongest == 0) return row;

        // With the strongest entry's bit on top, those that lie over 2^46 below it fall off.
        const std::uint64_t ranked = rotated(sizes, 63 - place_of(strongest)) >> 40;
        int lowest = 0;
        while (lowest < 23 && (ranked >> lowest & 1) == 0) ++lowest;
        // The excess is the row's link to the ground, and so is a small imaginary shift. Where
        // entries have both signs, it is their sum.
        double weakest = own > 0 ? own : strongest;
        if (excess > rounding) weakest = excess;
        if (excess < -rounding && magnitude(net) > rounding * (others / own))
            weakest = std::fmin(weakest, magnitude(net));
        if (std::fabs(imag(diagonal)) > rounding)
            weakest = std::fmin(weakest, std::fabs(imag(diagonal)));
        const int of_links = 2 * (23 - lowest), of_diagonal = gap(strongest, weakest);
        row.contrast = static_cast<std::uint8_t>(of_links > of_diagonal ? of_links : of_diagonal);
        return row;
    }

private:
    KRYLITH_FUNCTION static int place_of(double size) {
        std::uint64_t bits = 0;
        memcpy(&bits, &size, sizeof bits);
        return static_cast<int>(bits >> 53 & 63);
    }
    KRYLITH_FUNCTION static std::uint64_t rotated(std::uint64_t bits, int up) {
        return bits << (up & 63) | bits >> (-up & 63);
    }
    KRYLITH_FUNCTION static std::uint8_t gap(double large, double small) {
        const int exponent = binary_exponent(large) - binary_exponent(small);
        return static_cast<std::uint8_t>(exponent < 0 ? 0 : exponent > 250 ? 250 : exponent);
    }
};

}  // namespace krylith::detail
