#include "solvers/direct/mumps_library.hpp"

#include <krylith/error.hpp>

#include "blas/thread_limit.hpp"
#include "device/host/process_mutex.hpp"

// cmake/mumps.cmake points the calls by which MUMPS would end the process at these two.
extern "C" [[noreturn]] void krylith_mumps_lacks_memory() { throw std::bad_alloc(); }
extern "C" [[noreturn]] void krylith_mumps_gives_up() {
    throw krylith::Error(krylith::Error::Kind::out_of_memory,
                         "MUMPS gave up, most likely for want of memory");
}

namespace krylith::detail {
namespace {

void call_mumps(SMUMPS_STRUC_C* instance) { smumps_c(instance); }
void call_mumps(DMUMPS_STRUC_C* instance) { dmumps_c(instance); }
void call_mumps(CMUMPS_STRUC_C* instance) { cmumps_c(instance); }
void call_mumps(ZMUMPS_STRUC_C* instance) { zmumps_c(instance); }

constexpr int mumps_start = -1, mumps_end = -2, whole_world = -987654;

}  // namespace

template <Scalar T>
Mumps<T>::Mumps(Symmetry symmetry, int order, std::span<int> rows, std::span<int> columns) {
    instance_->sym = symmetry;
    instance_->par = 1;
    instance_->comm_fortran = whole_world;
    run(mumps_start);
    // It prints nothing.
    for (const int stream : {1, 2, 3, 4}) icntl(stream) = 0;
    instance_->n = order;
    instance_->nnz = std::ssize(rows);
    instance_->irn = rows.data();
    instance_->jcn = columns.data();
}

template <Scalar T>
Mumps<T>::~Mumps() {
    try {
        if (!is_broken_) run(mumps_end);
    } catch (const std::exception&) {
        // Its memory is lost, and nothing else.
    }
}

template <Scalar T>
int Mumps<T>::run(int job) {
    if (is_broken_) krylith_mumps_gives_up();
    // It is taken outside the lock, since a fork waits for both.
    const BlasThreadLimit share;
    // The instances of all types share variables.
    const std::lock_guard alone(process_mutex<Mumps<double>>());
    instance_->job = job;
    is_broken_ = true;
    call_mumps(instance_.get());
    is_broken_ = false;
    const int status = infog(1);
    if (status == -5 || status == -7 || status == -13) throw std::bad_alloc();
    return status;
}

KRYLITH_INSTANTIATE_CLASS(Mumps);

}  // namespace krylith::detail
