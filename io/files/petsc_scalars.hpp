#pragma once

#include "io/files/contents.hpp"

// PETSc's files give the size of their values, but not the type. Bytes that are read in another
// type make numbers that nobody would store, and that tells most files apart.
namespace krylith::detail {

enum class PetscScalar { float32, float64, float128, complex64, complex128, complex256 };

/// Of `values` with `size` bytes each. Refuses 16 bytes that make as much sense either way.
PetscScalar scalar_of(const Bytes& file, std::string_view values, int size);
const char* to_string(PetscScalar scalar);
bool is_complex_type(PetscScalar scalar);
/// Quadruple precision is rounded to double.
Numbers unpack_values(const Bytes& file, std::string_view values, PetscScalar scalar);

/// Whether the values look like the first half of twice as wide ones.
bool is_cut_in_half(std::string_view values, PetscScalar scalar, bool is_dense);

/// For a caller who wants complex floats from a file that was taken for doubles. It reads them anew
/// where their bits favour that, and refuses where the bits cannot tell, unless the type
/// `is_expected` for another reason.
void reconsider_doubles(const Bytes& file, Contents& contents, bool is_expected);

}  // namespace krylith::detail
