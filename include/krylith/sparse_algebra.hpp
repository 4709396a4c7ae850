#pragma once

#include <krylith/matrix.hpp>

// New matrices from two, on their device, with the same bits every time. The pattern of the result
// depends on the operands' patterns alone: an entry that cancels stays, as a zero.
namespace krylith {

/// A B. Beside the CSR forms of A, B and the result it needs memory only for rows of A with more
/// than 256 entries: at most a row of the result for each 256. B has fewer than 2^31 columns.
template <class T>
Matrix<T> sparse_product(const Matrix<T>& A, const Matrix<T>& B, Format format = Format::automatic);

/// alpha A + beta B
template <class T>
Matrix<T> sparse_sum(std::type_identity_t<T> alpha, const Matrix<T>& A,
                     std::type_identity_t<T> beta, const Matrix<T>& B,
                     Format format = Format::automatic);

}  // namespace krylith
