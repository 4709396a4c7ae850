#pragma once

#include <krylith/error.hpp>
#include <krylith/types.hpp>

namespace krylith {

/// Where the square matrix stands in a product.
enum class Side { left, right };
/// The triangle that is stored. The other is neither read nor written.
enum class Uplo { lower, upper };
/// With `unit`, the diagonal is taken to be ones.
enum class Diag { non_unit, unit };

/// A factorization met a singular, indefinite or non-finite matrix.
class PivotError : public Error {
public:
    PivotError(const std::string& message, Index pivot)
        : Error(Kind::bad_input, message, Cause::singular), pivot_(pivot) {}
    /// Counted from 0.
    Index pivot() const noexcept { return pivot_; }

private:
    Index pivot_;
};

namespace detail {

/// One of the routines that differ only in conjugation, or in their terms.
struct Form {
    enum class Terms { a_a, a_b, a_b_and_b_a };
    const char* name;
    bool hermitian;
    Terms terms = Terms::a_b;
};

/// A triangular matrix, and how it acts.
struct Triangular {
    Side side;
    Uplo uplo;
    Op op;
    Diag diag;
};

}  // namespace detail
}  // namespace krylith
