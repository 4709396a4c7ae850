#include "bindings/petsc/knowledge.hpp"

#include <algorithm>
#include <limits>

namespace krylith::petsc {
namespace {

std::optional<MultiVector<PetscScalar>> vectors_of(MatNullSpace given, const Space& space) {
    if (given == nullptr) return std::nullopt;
    PetscBool has_constant = PETSC_FALSE;
    PetscInt count = 0;
    const Vec* vecs = nullptr;
    call(MatNullSpaceGetVecs(given, &has_constant, &count, &vecs));
    MultiVector<PetscScalar> vectors(space, count + (has_constant == PETSC_TRUE ? 1 : 0));
    if (vectors.cols() == 0) return std::nullopt;
    fill(vectors, static_cast<PetscReal>(1 / std::sqrt(space.global_rows())));
    for (PetscInt k = 0; k < count; ++k) upload_vec(vecs[k], vectors.column(k));
    return vectors;
}

/// A shifted Pmat often carries the null space of the system that it stands for.
bool are_null(const Operator<PetscScalar>& A, const MultiVector<PetscScalar>& vectors, Op op) {
    return std::ranges::max(detail::null_shares<PetscScalar>(A, vectors, op)) <
           std::sqrt(std::numeric_limits<PetscReal>::epsilon());
}

}  // namespace

std::optional<MultiVector<PetscScalar>> left_null_space_of(Mat matrix,
                                                           const Operator<PetscScalar>& A) {
    MatNullSpace given = nullptr;
    call(MatGetTransposeNullSpace(matrix, &given));
    if (given == nullptr) call(MatGetNullSpace(matrix, &given));
    auto vectors = vectors_of(given, A.range());
    if (!vectors || !are_null(A, *vectors, detail::is_hermitian(A) ? Op::none : Op::adjoint))
        return std::nullopt;
    return vectors;
}

std::vector<PetscObjectId> signature_of_null_spaces(Mat matrix, const Operator<PetscScalar>& A) {
    std::vector<PetscObjectId> signature;
    for (const auto get : {MatGetNullSpace, MatGetTransposeNullSpace, MatGetNearNullSpace}) {
        MatNullSpace given = nullptr;
        PetscBool has_constant = PETSC_FALSE;
        PetscInt count = 0;
        const Vec* vecs = nullptr;
        call(get(matrix, &given));
        if (given != nullptr) call(MatNullSpaceGetVecs(given, &has_constant, &count, &vecs));
        signature.insert(signature.end(), {has_constant == PETSC_TRUE ? 1 : 0, count});
        // Programs often make the same near-null space anew at each step, and the old one serves.
        if (get == MatGetNearNullSpace) continue;
        for (PetscInt k = 0; k < count; ++k)
            call(PetscObjectGetId(reinterpret_cast<PetscObject>(vecs[k]),
                                  &signature.emplace_back()));
        if (const auto vectors = vectors_of(given, A.range()); vectors && get == MatGetNullSpace)
            signature.push_back(are_null(A, *vectors, Op::none) ? 1 : 0);
    }
    return signature;
}

Inputs inputs_of(Mat matrix, const Operator<PetscScalar>& A, const Points& points) {
    Inputs inputs;
    MatNullSpace null_space = nullptr, near_null_space = nullptr;
    call(MatGetNullSpace(matrix, &null_space));
    call(MatGetNearNullSpace(matrix, &near_null_space));
    if (const auto vectors = vectors_of(null_space, A.range());
        vectors && are_null(A, *vectors, Op::none))
        inputs.set("null_space", *vectors);
    if (const auto vectors = vectors_of(near_null_space, A.range()))
        inputs.set("near_null_space", *vectors);
    if (points.dimensions > 0) {
        MultiVector<double> columns(Device::host(), std::ssize(points.values) / points.dimensions,
                                    points.dimensions);
        for (Index k = 0; k < std::ssize(points.values); ++k)
            columns.column(k % points.dimensions).data()[k / points.dimensions] = points.values[k];
        inputs.set("coordinates", columns);
    }
    return inputs;
}

Config with_block_size(Config config, Mat matrix) {
    PetscInt size = 1;
    call(MatGetBlockSize(matrix, &size));
    if (size > 1 && size <= 16)
        config = detail::with_key_throughout(config, "unknowns_per_node", Index{size}, false);
    if (size > 1 && size <= 32)
        config = detail::with_key_throughout(config, "block_size", Index{size}, false);
    return config;
}

void excuse_unused(const Config& asked, Report& report) {
    std::erase_if(report.warnings, [&](const std::string& warning) {
        const auto is_about = [&](const std::string& key) {
            return warning.starts_with("the key " + key + " ") &&
                   !detail::find_key_throughout(asked, key);
        };
        return warning.starts_with("the input ") || is_about("unknowns_per_node") ||
               is_about("block_size");
    });
}

}  // namespace krylith::petsc
