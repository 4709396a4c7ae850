#pragma once

#include "solvers/batch/system.hpp"

// One cycle of each method on one system (Saad, "Iterative methods for sparse linear systems",
// 2003), with the preconditioner on the right. Each solves A e = r from zero, until its own
// estimate of the residual meets the goal.
namespace krylith::detail {

template <Scalar T>
class SystemMethods {
    using N = kernels::Number<T>;
    using R = Real<T>;
    using Pair = kernels::Sums<N, 2>;

public:
    /// `values` lie in their slots.
    KRYLITH_FUNCTION SystemMethods(SystemThreads& threads, const BatchJob<T>& job, const N* values,
                                   N* work)
        : threads_(threads),
          layout_(job.layout),
          rule_(job.rule),
          rows_(job.layout.rows),
          limit_(job.rule.max_iterations),
          stop_(job.stop),
          values_(values),
          work_(work) {}

    KRYLITH_FUNCTION N* correction() const { return vector(0); }
    /// A cycle uses it up.
    KRYLITH_FUNCTION N* residual() const { return vector(2); }
    KRYLITH_FUNCTION int iterations() const { return iterations_; }
    KRYLITH_FUNCTION void set_count(int iterations, int limit) {
        iterations_ = iterations;
        limit_ = limit;
    }

    /// A block without a finite inverse is left to the method.
    KRYLITH_FUNCTION void invert_blocks() const {
        const int size = rule_.block_size;
        if (size > 1) {
            threads_.each((rows_ + size - 1) / size,
                          [&](int block) { invert_block(block * size); });
            return;
        }
        threads_.each(rows_, [&](int i) {
            N diagonal = 0;
            layout_.visit_row(i, [&](int slot) {
                if (layout_.columns[slot] == i) diagonal += values_[slot];
            });
            const N inverse = N(1) / diagonal;
            work_[i] = size == 1 && kernels::is_finite(inverse) ? inverse : N(1);
        });
    }

    /// Returns why it ended; `converged` is only its estimate.
    KRYLITH_FUNCTION Status cycle(R residual_norm, R goal) {
        threads_.each(rows_, [&](int i) { correction()[i] = 0; });
        if (rule_.method == BatchMethod::cg) return cg(goal * goal);
        if (rule_.method == BatchMethod::bicgstab)
            return bicgstab(residual_norm * residual_norm, goal * goal);
        return gmres(residual_norm, goal);
    }

private:
    KRYLITH_FUNCTION N* vector(int k) const {
        return work_ + ((rule_.block_size > 1 ? rule_.block_size : 1) + k) * rows_;
    }
    KRYLITH_FUNCTION static N inner(N x, N y) { return kernels::conj(x) * y; }
    KRYLITH_FUNCTION static R real_part(N x) { return static_cast<R>(kernels::real(x)); }
    /// The flag lies in the host's memory, so it is read seldom, and by one thread for all.
    KRYLITH_FUNCTION bool may_go_on() const {
        return iterations_ < limit_ &&
               (iterations_ % 128 != 127 ||
                threads_.sum(threads_.rank() == 0 && is_abandoned(stop_) ? 1 : 0) == 0);
    }

    KRYLITH_FUNCTION N row_times(int i, const N* x) const {
        N sum = 0;
        layout_.visit_row(i, [&](int slot) { sum += values_[slot] * x[layout_.columns[slot]]; });
        return sum;
    }
    /// v(i) = `element(i)`, and z = M v in each thread's own rows.
    template <class Element>
    KRYLITH_FUNCTION void precondition(N* v, N* z, Element element) const {
        const int size = rule_.block_size;
        threads_.each(rows_, [&](int i) { z[i] = work_[i] * (v[i] = element(i)); });
        if (size <= 1) return;
        threads_.meet();
        threads_.each(rows_, [&](int i) {
            const int first = i - i % size;
            N sum = 0;
            for (int j = 0; j < size && first + j < rows_; ++j)
                sum += work_[j * rows_ + i] * v[first + j];
            z[i] = sum;
        });
    }

    /// By Gauss and Jordan in place, with row swaps that are undone on the columns.
    KRYLITH_FUNCTION void invert_block(int first) const {
        const int size = rule_.block_size < rows_ - first ? rule_.block_size : rows_ - first;
        const auto at = [&](int i, int j) -> N& { return work_[j * rows_ + first + i]; };
        const auto exchange = [](N& a, N& b) {
            const N held = a;
            a = b;
            b = held;
        };
        for (int i = 0; i < size; ++i) {
            for (int j = 0; j < size; ++j) at(i, j) = 0;
            layout_.visit_row(first + i, [&](int slot) {
                const int j = layout_.columns[slot] - first;
                if (j >= 0 && j < size) at(i, j) += values_[slot];
            });
        }
        // The correction is not in use yet, and keeps the pivots.
        N* pivots = correction() + first;
        for (int k = 0; k < size; ++k) {
            int pivot = k;
            for (int i = k + 1; i < size; ++i)
                pivot = kernels::magnitude(at(i, k)) > kernels::magnitude(at(pivot, k)) ? i : pivot;
            pivots[k] = static_cast<R>(pivot);
            for (int j = 0; j < size; ++j) exchange(at(k, j), at(pivot, j));
            const N inverse = N(1) / at(k, k);
            at(k, k) = 1;
            for (int j = 0; j < size; ++j) at(k, j) = at(k, j) * inverse;
            for (int i = 0; i < size; ++i) {
                if (i == k) continue;
                const N factor = at(i, k);
                at(i, k) = 0;
                for (int j = 0; j < size; ++j) at(i, j) -= factor * at(k, j);
            }
        }
        bool is_usable = true;
        for (int k = size - 1; k >= 0; --k) {
            for (int i = 0; i < size; ++i) {
                is_usable = is_usable && kernels::is_finite(at(i, k));
                exchange(at(i, k), at(i, static_cast<int>(real_part(pivots[k]))));
            }
        }
        for (int k = 0; !is_usable && k < size * size; ++k)
            at(k / size, k % size) = k / size == k % size ? 1 : 0;
    }

    KRYLITH_FUNCTION Status cg(R goal_squared) {
        N *e = correction(), *z = vector(1), *r = residual(), *p = vector(3), *q = vector(4);
        precondition(r, z, [&](int i) { return r[i]; });
        R rho = real_part(threads_.total(rows_, [&](int i) { return inner(r[i], p[i] = z[i]); })),
          earlier_curvature = 0;
        while (may_go_on()) {
            const R curvature = real_part(
                threads_.total(rows_, [&](int i) { return inner(p[i], q[i] = row_times(i, p)); }));
            if (curvature == 0 ||
                (earlier_curvature != 0 && (curvature > 0) != (earlier_curvature > 0)))
                return Status::indefinite_operator;
            earlier_curvature = curvature;
            const R alpha = rho / curvature;
            if (!kernels::is_finite(alpha)) return Status::breakdown;
            ++iterations_;
            precondition(r, z, [&](int i) {
                e[i] += p[i] * alpha;
                return r[i] - q[i] * alpha;
            });
            const Pair sums = threads_.total(rows_, [&](int i) {
                return Pair{inner(r[i], z[i]), inner(r[i], r[i])};
            });
            if (real_part(sums[1]) <= goal_squared) return Status::converged;
            const R beta = real_part(sums[0]) / rho;
            if (!(beta > 0)) return Status::indefinite_preconditioner;
            rho = real_part(sums[0]);
            threads_.each(rows_, [&](int i) { p[i] = z[i] + p[i] * beta; });
            threads_.meet();
        }
        return Status::iteration_limit;
    }

    KRYLITH_FUNCTION Status bicgstab(N rho, R goal_squared) {
        N *e = correction(), *z = vector(1), *r = residual(), *p = vector(3), *v = vector(4),
          *t = vector(5), *shadow = vector(6);
        threads_.each(rows_, [&](int i) {
            shadow[i] = r[i];
            p[i] = v[i] = 0;
        });
        N beta = 0, omega = 0;
        while (may_go_on()) {
            precondition(p, z, [&](int i) { return r[i] + beta * (p[i] - omega * v[i]); });
            threads_.meet();
            const N alpha = rho / threads_.total(rows_, [&](int i) {
                return inner(shadow[i], v[i] = row_times(i, z));
            });
            if (!kernels::is_finite(alpha)) return Status::breakdown;
            ++iterations_;
            precondition(r, z, [&](int i) {
                e[i] += alpha * z[i];
                return r[i] - alpha * v[i];
            });
            threads_.meet();
            const Pair fit = threads_.total(rows_, [&](int i) {
                const N image = t[i] = row_times(i, z);
                return Pair{inner(image, r[i]), inner(image, image)};
            });
            omega = real_part(fit[1]) > 0 ? fit[0] / real_part(fit[1]) : N(0);
            if (!kernels::is_finite(omega)) return Status::breakdown;
            const Pair sums = threads_.total(rows_, [&](int i) {
                e[i] += omega * z[i];
                const N rest = r[i] -= omega * t[i];
                return Pair{inner(shadow[i], rest), inner(rest, rest)};
            });
            if (real_part(sums[1]) <= goal_squared) return Status::converged;
            beta = sums[0] / rho * (alpha / omega);
            if (!kernels::is_finite(beta) || beta == N(0)) return Status::breakdown;
            rho = sums[0];
        }
        return Status::iteration_limit;
    }

    /// With modified Gram-Schmidt. Every thread follows the rotations, and the first keeps them.
    KRYLITH_FUNCTION Status gmres(R residual_norm, R goal) {
        const int most = rule_.restart;
        N *z = vector(1), *cosines = vector(most + 3), *sines = cosines + most, *rhs = sines + most,
          *triangle = rhs + most;
        const auto basis = [&](int k) { return vector(2 + k); };
        const bool keeps = threads_.rank() == 0;
        N rest = residual_norm;
        R length = residual_norm;
        int j = 0;
        Status status = Status::iteration_limit;
        for (; j < most && may_go_on() && status == Status::iteration_limit; ++j) {
            N *v = basis(j), *w = basis(j + 1);
            precondition(v, z, [&](int i) { return v[i] * (1 / length); });
            threads_.meet();
            N part = threads_.total(
                  rows_, [&](int i) { return inner(basis(0)[i], w[i] = row_times(i, z)); }),
              top = part;
            for (int k = 0; k <= j; ++k) {
                const N *along = basis(k), *next = basis(k + 1);
                // After the last direction, `next` is w itself.
                part = threads_.total(rows_, [&](int i) {
                    w[i] -= part * along[i];
                    return inner(next[i], w[i]);
                });
                if (k == j) break;
                if (keeps) triangle[j * most + k] = inner(cosines[k], top) + sines[k] * part;
                top = cosines[k] * part - sines[k] * top;
            }
            length = std::sqrt(real_part(part));
            const R diagonal = std::sqrt(real_part(inner(top, top) + part));
            if (!(diagonal > 0) || !kernels::is_finite(diagonal)) {
                status = Status::breakdown;
                break;
            }
            ++iterations_;
            if (keeps) {
                cosines[j] = top / diagonal;
                sines[j] = length / diagonal;
                triangle[j * most + j] = diagonal;
                rhs[j] = inner(top / diagonal, rest);
            }
            rest = rest * (-length / diagonal);
            if (real_part(inner(rest, rest)) <= goal * goal) status = Status::converged;
        }
        for (int k = j - 1; keeps && k >= 0; --k) {
            for (int l = k + 1; l < j; ++l) rhs[k] -= triangle[l * most + k] * rhs[l];
            rhs[k] = rhs[k] / triangle[k * most + k];
        }
        threads_.meet();
        precondition(z, correction(), [&](int i) {
            N sum = 0;
            for (int k = 0; k < j; ++k) sum += rhs[k] * basis(k)[i];
            return sum;
        });
        return status;
    }

    SystemThreads& threads_;
    const BatchView& layout_;
    const BatchRule& rule_;
    int rows_, limit_, iterations_ = 0;
    int* stop_;
    const N* values_;
    /// The inverses of the blocks, column by column, and then the vectors.
    N* work_;
};

}  // namespace krylith::detail
