#pragma once

#include <cmumps_c.h>
#include <dmumps_c.h>
#include <smumps_c.h>
#include <zmumps_c.h>

#include <memory>
#include <span>

#include <krylith/types.hpp>

namespace krylith::detail {

/// One instance of sequential MUMPS. Its arrays of settings and results are counted from 1, as in
/// its manual.
template <Scalar T>
class Mumps {
public:
    using Instance =
        std::conditional_t<is_complex<T>,
                           std::conditional_t<sizeof(T) == 8, CMUMPS_STRUC_C, ZMUMPS_STRUC_C>,
                           std::conditional_t<sizeof(T) == 4, SMUMPS_STRUC_C, DMUMPS_STRUC_C>>;
    enum Symmetry { unsymmetric = 0, definite = 1, symmetric = 2 };
    enum Job { analysis = 1, factorization = 2, solution = 3 };
    enum Ordering { given = 1, minimum_fill = 2, minimum_degree_with_dense_rows = 6 };

    /// The coordinates count from 1, and must outlive it.
    Mumps(Symmetry symmetry, int order, std::span<int> rows, std::span<int> columns);
    Mumps(const Mumps&) = delete;
    Mumps& operator=(const Mumps&) = delete;
    ~Mumps();

    /// Returns the status, which is negative after a failure. If memory ran out, it throws.
    int run(int job);

    Instance* operator->() const { return instance_.get(); }
    int& icntl(int k) { return instance_->icntl[k - 1]; }
    int infog(int k) const { return instance_->infog[k - 1]; }
    double rinfog(int k) const { return instance_->rinfog[k - 1]; }
    /// MUMPS gives a large count as minus its millions.
    static double count(int value) { return value < 0 ? -1e6 * value : value; }
    static auto* numbers(T* values) { return reinterpret_cast<decltype(Instance::a)>(values); }

private:
    std::unique_ptr<Instance> instance_ = std::make_unique<Instance>();
    bool is_broken_ = false;
};

}  // namespace krylith::detail
