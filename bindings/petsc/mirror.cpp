#include "bindings/petsc/mirror.hpp"

#include <petsc/private/petscimpl.h>

namespace krylith::petsc {
namespace {

struct OwnRows {
    std::vector<Index> offsets{0};
    std::vector<PetscInt> columns;
    std::vector<PetscScalar> values;

    /// All ranks call it together.
    explicit OwnRows(Mat source) {
        PetscBool is_triangle = PETSC_FALSE;
        call(PetscObjectBaseTypeCompareAny(reinterpret_cast<PetscObject>(source), &is_triangle,
                                           MATSEQSBAIJ, MATMPISBAIJ, ""));
        if (is_triangle == PETSC_FALSE) {
            read(source);
            return;
        }
        Mat whole = nullptr;
        call(MatConvert(source, MATAIJ, MAT_INITIAL_MATRIX, &whole));
        const std::unique_ptr<Mat, decltype(&MatDestroy)> owner(&whole, MatDestroy);
        read(whole);
    }

    void read(Mat source) {
        MatInfo info{};
        PetscInt first = 0, end = 0;
        call(MatGetInfo(source, MAT_LOCAL, &info));
        call(MatGetOwnershipRange(source, &first, &end));
        columns.reserve(static_cast<std::size_t>(info.nz_used));
        values.reserve(columns.capacity());
        for (PetscInt row = first; row < end; ++row) {
            PetscInt count = 0;
            const PetscInt* row_columns = nullptr;
            const PetscScalar* row_values = nullptr;
            call(MatGetRow(source, row, &count, &row_columns, &row_values));
            columns.insert(columns.end(), row_columns, row_columns + count);
            values.insert(values.end(), row_values, row_values + count);
            offsets.push_back(std::ssize(values));
            call(MatRestoreRow(source, row, &count, &row_columns, &row_values));
        }
    }
};

mpi::Matrix<PetscScalar> copy_of(const mpi::Communicator& ranks, Mat source) {
    PetscInt rows = 0, own_cols = 0, cols = 0;
    call(MatGetLocalSize(source, &rows, &own_cols));
    call(MatGetSize(source, nullptr, &cols));
    const OwnRows own(source);
    return {ranks, {rows, cols, own.offsets, own.columns, own.values}, {.own_cols = own_cols}};
}

}  // namespace

Mirror::Stamp Mirror::stamp_of(Mat source) {
    auto* object = reinterpret_cast<PetscObject>(source);
    PetscBool has_rows = PETSC_FALSE, assembled = PETSC_FALSE;
    MatType type = nullptr;
    call(MatGetType(source, &type));
    call(PetscObjectBaseTypeCompareAny(object, &has_rows, MATSEQAIJ, MATMPIAIJ, MATSEQBAIJ,
                                       MATMPIBAIJ, MATSEQSBAIJ, MATMPISBAIJ, ""));
    if (has_rows == PETSC_FALSE)
        detail::refuse("the matrix has the type ", type != nullptr ? type : "none",
                       "; expected aij, baij or sbaij, which MatConvert gives");
    call(MatAssembled(source, &assembled));
    if (assembled == PETSC_FALSE)
        detail::refuse("the matrix is not assembled; call MatAssemblyEnd first");
    Stamp stamp{};
    call(PetscObjectGetId(object, &stamp.id));
    call(MatGetNonzeroState(source, &stamp.pattern));
    call(PetscObjectStateGet(object, &stamp.values));
    return stamp;
}

namespace {

template <class Make>
auto agreed(const mpi::Communicator& ranks, const Make& make) {
    decltype(make()) made{};
    ranks.together([&] { made = make(); });
    return made;
}

}  // namespace

Mirror::Mirror(const mpi::Communicator& ranks, Mat source)
    : stamp_(agreed(ranks, [&] { return stamp_of(source); })), matrix_(copy_of(ranks, source)) {}

Mirror::Change Mirror::follow(Mat source) {
    const mpi::Communicator ranks = matrix_.communicator();
    const Stamp now = agreed(ranks, [&] { return stamp_of(source); });
    int most =
        static_cast<int>(now.id != stamp_.id || now.pattern != stamp_.pattern ? Change::pattern
                         : now.values != stamp_.values                        ? Change::values
                                                                              : Change::none);
    MPI_Allreduce(MPI_IN_PLACE, &most, 1, MPI_INT, MPI_MAX, comm_of(source));
    const auto change = static_cast<Change>(most);
    if (change == Change::pattern) matrix_ = copy_of(ranks, source);
    if (change == Change::values) matrix_.set_values(OwnRows(source).values);
    stamp_ = now;
    return change;
}

}  // namespace krylith::petsc
