#pragma once

#include <mpi.h>

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include <krylith/krylith.hpp>

// Rows distributed over MPI ranks; link krylith::mpi. The solvers are the usual ones. Every rank
// makes each call of this header, and each product, dot, norm and solve, in the same order. Bad
// input to one of those on any rank throws the same `Error` on all.
namespace krylith {

namespace detail {
class Ranks;
template <Scalar T>
class CallersMatrix;
}  // namespace detail

namespace mpi {

/// This rank's place among those that share its node. Collective.
int rank_on_node(MPI_Comm comm);

struct CommunicatorOptions {
    /// Whether MPI gets GPU memory, or pinned copies of it. By default, Open MPI is asked.
    std::optional<bool> cuda_aware{};
};

/// A shared handle to our own copy of a communicator, and to this rank's device.
class Communicator {
public:
    /// Ranks take a node's GPUs in turn, or the host where there is none.
    explicit Communicator(MPI_Comm comm, const CommunicatorOptions& options = {});
    /// All ranks give a GPU, or all the host.
    Communicator(MPI_Comm comm, const Device& device, const CommunicatorOptions& options = {});

    int rank() const;
    int size() const;
    const Device& device() const;
    /// The ranks' rows, one after the other. `MultiVector(space, cols)` is a vector distributed so.
    Space space(Index own_rows) const;
    /// Runs a `step` that makes no MPI call of its own. If it throws on any rank, all throw its
    /// error.
    void together(const std::function<void()>& step) const;

    const std::shared_ptr<detail::Ranks>& impl() const { return ranks_; }

private:
    std::shared_ptr<detail::Ranks> ranks_;
};

/// `parts + 1` row numbers that cut a matrix with these CSR offsets into runs of about equally
/// many entries. Does not communicate.
std::vector<Index> balanced_partition(Indices row_offsets, int parts);

struct MatrixOptions {
    /// This rank's elements of x. By default its count of rows, or if the matrix is not square,
    /// an even share.
    std::optional<Index> own_cols{};
    /// The format in which each rank stores its `block()`.
    Format format = Format::automatic;
};

/// A shared handle to a sparse matrix whose rows are distributed. `rows()` and `cols()` are this
/// rank's; `range()` and `domain()` know the whole.
template <Scalar T>
class Matrix : public Operator<T> {
public:
    /// `own.rows` is this rank's count, which may be 0. `own.cols` and the column indices are
    /// those of the whole matrix. The arrays lie on the host, or on this rank's device.
    Matrix(const Communicator& ranks, const CsrArrays<T>& own, const MatrixOptions& options = {});
    /// The same rows, stored as compressed columns.
    static Matrix from_columns(const Communicator& ranks, const CscArrays<T>& own,
                               const MatrixOptions& options = {});

    const Communicator& communicator() const;
    /// The entries of all ranks together.
    Index entries() const;
    /// The elements of x that this rank gets from others in a product.
    Index halo_size() const;
    /// This rank's rows, in its own columns.
    const krylith::Matrix<T>& block() const;
    /// Distributed as the rows are, which must be as the columns are.
    MultiVector<T> diagonal() const;
    /// In the order of the arrays that the matrix was made from.
    void set_values(std::span<const T> values, Memory memory = Memory::host) const;

private:
    explicit Matrix(std::shared_ptr<OperatorImpl<T>> impl) : Operator<T>(std::move(impl)) {}
    detail::CallersMatrix<T>& storage() const;
};

/// Makes a preconditioner or a solver of one rank's block.
template <Scalar T>
using BlockBuilder = std::function<Operator<T>(const krylith::Matrix<T>& block)>;

/// A preconditioner that acts on each rank's block, with no communication.
template <class T>
Operator<T> on_blocks(const Matrix<T>& A, const std::type_identity_t<BlockBuilder<T>>& build);

/// These three are what they would be in one process.
template <class T>
Operator<T> jacobi(const Matrix<T>& A);
template <class T>
Operator<T> chebyshev(const Matrix<T>& A, const ChebyshevOptions& options = {});
/// `near_null_space` has this rank's rows. A `smoother` of yours gets each rank's block, and a
/// `coarse` solver the whole last level, on one rank. Several ranks take no `transfer`.
template <class T>
Multigrid<T> amg(const Matrix<T>& A, const std::type_identity_t<AmgOptions<T>>& options = {});

/// From and to all the rows, in a column-major host array of the root's with leading dimension
/// `ld`. Other ranks' `whole` and `ld` are not used.
template <class T>
void scatter(const T* whole, Index ld, const std::type_identity_t<View<T>>& x, int root = 0);
template <class T>
void gather(const std::type_identity_t<View<const T>>& x, T* whole, Index ld, int root = 0);

}  // namespace mpi

using mpi::amg;
using mpi::chebyshev;
using mpi::jacobi;

}  // namespace krylith
