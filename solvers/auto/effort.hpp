#pragma once

#include <krylith/config.hpp>
#include <krylith/device.hpp>

#include "formats/analysis/fill.hpp"

// Each kind counts the work that it will do, and a few rates of the device turn that into seconds.
// No clock is read, so the same matrix always gets the same choice.
namespace krylith::detail {

struct Work {
    /// Read or written in order.
    double bytes = 0;
    /// Steps that each wait for memory at an address of their own, as in a search of a graph.
    double lookups = 0;
    /// In sparse kernels, and in dense ones.
    double flops = 0, dense_flops = 0;
    /// Kernels, each of which has a latency.
    double launches = 0;

    bool operator==(const Work&) const = default;
    Work operator+(const Work& other) const {
        return {bytes + other.bytes, lookups + other.lookups, flops + other.flops,
                dense_flops + other.dense_flops, launches + other.launches};
    }
    Work operator*(double times) const {
        return {times * bytes, times * lookups, times * flops, times * dense_flops,
                times * launches};
    }
};

/// What the counts are made from.
struct Sizes {
    double rows, entries;
    double scalar_bytes;
    bool is_complex;
    int node_size = 1, near_null_vectors = 1;
    /// Of a Cholesky factor with the matrix's graph.
    Fill fill{};
    bool is_hermitian = false, has_full_diagonal = true, factors_on_gpu = false;
    /// The right-hand sides that a `Price` is for.
    double columns = 1;

    /// So many real flops make one in the matrix's type.
    double flop() const { return is_complex ? 4 : 1; }
    /// Kernels that read or write so many vectors in all.
    Work passes(double launches, double vectors) const {
        return {.bytes = vectors * rows * scalar_bytes, .launches = launches};
    }
    Work product() const {
        return passes(1, 2) +
               Work{.bytes = entries * (scalar_bytes + 4), .flops = 2 * flop() * entries};
    }
};

struct Effort {
    Work set_up{};
    /// The part of the set-up that one thread of the host does, whatever the device.
    Work on_host{};
    /// One application of a preconditioner, or a method's own passes in one iteration.
    Work step{};
    /// A method applies the matrix and its preconditioner so often in an iteration.
    double products = 0;
    /// A set-up for new values. Where none is stated, it is taken to cost a whole set-up.
    Work refresh{};
    /// The host does the steps and the refreshes, whatever the device.
    bool stays_on_host = false;
};

/// Expected seconds.
struct Price {
    double set_up, iteration;
};

/// The same for a solver that is kept, with a default for each kind that counts nothing.
struct UpkeepPrice {
    double set_up, refresh, iteration;
};

double seconds_on_host(const Work& work);
double seconds_on_gpu(const Work& work);
Work work_of_metis(double rows, double entries);
/// Of a method with its preconditioner.
Price price_of(const Config& solver, const Sizes& sizes, const Device& device);
UpkeepPrice upkeep_price_of(const Config& solver, const Sizes& sizes, const Device& device);

// Each stands beside its kind.
Effort effort_of_amg(const Sizes& A, const Config& config);
Effort effort_of_block_ilu(const Sizes& A, const Config& config);
Effort effort_of_cpr(const Sizes& A, const Config& config);
Effort effort_of_split(const Sizes& A, const Config& config);
Effort effort_of_hiptmair_xu(const Sizes& A, const Config& config);
Effort effort_of_sparse_lu(const Sizes& A, const Config& config);
Effort effort_of_sparse_cholesky(const Sizes& A, const Config& config);
Effort effort_of_direct(const Sizes& A, const Config& config);
Effort effort_of_augmented_lu(const Sizes& A, const Config& config);
Effort effort_of_lu(const Sizes& A, const Config& config);
Effort effort_of_cholesky(const Sizes& A, const Config& config);

}  // namespace krylith::detail
