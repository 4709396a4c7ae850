#pragma once

#include "device/team.hpp"
#include "formats/chunk.hpp"
#include "formats/csr/host_rows.hpp"

namespace krylith::detail {

template <Scalar T>
struct TeamRows : ProductPass<T> {
    Team team;
    Index rows;
    const int *offsets, *columns;
    const kernels::Number<T>* values;

    /// Takes each lane's share of row i, and returns its term of the dot.
    KRYLITH_FUNCTION kernels::Wide<T> store(Index i, Index j, bool leads,
                                            kernels::Number<T> sum) const {
        const Operands<T>& operands = this->operands;
        sum = team.sum(sum);
        if (!leads) return 0;
        kernels::Number<T>& y = operands.y(i, j);
        operands.relaxation.wanted() ? operands.relaxation.store(i, j, sum, y)
                                     : operands.blend.store(sum, y);
        return operands.dot != nullptr ? kernels::inner(operands.w(i), sum) : kernels::Wide<T>(0);
    }
};

/// Each team reads its own row, which has the least latency.
template <Scalar T>
struct MultiplyByTeams : TeamRows<T> {
    using TeamRows<T>::team, TeamRows<T>::rows, TeamRows<T>::offsets, TeamRows<T>::columns,
        TeamRows<T>::values;

    KRYLITH_FUNCTION kernels::Wide<T> operator()(Index thread, Index j) const {
        using N = kernels::Number<T>;
        constexpr int batch = 4;
        const Operands<T>& operands = this->operands;
        const Index i = team.row(thread);
        const bool leads = i < rows && team.lane(thread) == 0;
        if (leads && operands.relaxation.wanted()) operands.prefetch_relaxation(i, j);
        const int end = i < rows ? offsets[i + 1] : 0;
        N sum = 0;
        for (int k = (i < rows ? offsets[i] : 0) + team.lane(thread); k < end;
             k += batch * team.size) {
            int found[batch];
            N entries[batch], factors[batch];
            for (int b = 0; b < batch; ++b) {
                const int at = k + b * team.size;
                found[b] = at < end ? columns[at] : -1;
                entries[b] = at < end ? values[at] : N(0);
            }
            for (int b = 0; b < batch; ++b)
                factors[b] = b == 0 || found[b] >= 0 ? operands.x(found[b], j) : N(0);
            for (int b = 0; b < batch; ++b)
                sum += kernels::conj_if(operands.conjugate, entries[b]) * factors[b];
        }
        return this->store(i, j, leads, sum);
    }
};

/// The same for a group of columns, which share one reading of the row.
template <Scalar T>
struct MultiplyGroupByTeams : TeamRows<T> {
    using TeamRows<T>::team, TeamRows<T>::rows, TeamRows<T>::offsets, TeamRows<T>::columns,
        TeamRows<T>::values;
    static constexpr int count = sizeof(T) == 16 ? 4 : 8;

    KRYLITH_FUNCTION void operator()(Index thread, Index group) const {
        using N = kernels::Number<T>;
        constexpr int batch = 2;
        const Operands<T>& operands = this->operands;
        const Index i = team.row(thread), first = group * count;
        const auto exists = [&](int c) { return first + c < operands.columns; };
        const int end = i < rows ? offsets[i + 1] : 0;
        kernels::Sums<N, count> sums{};
        KRYLITH_KEEP_LOOP
        for (int k = (i < rows ? offsets[i] : 0) + team.lane(thread); k < end;
             k += batch * team.size) {
            KRYLITH_UNROLL
            for (int b = 0; b < batch; ++b) {
                const int at = k + b * team.size;
                const N* x = &operands.x(at < end ? columns[at] : 0, first);
                const N entry = at < end ? kernels::conj_if(operands.conjugate, values[at]) : N(0);
                for (int c = 0; c < count; ++c)
                    sums[c] +=
                        entry * (at < end && exists(c) ? x[c * operands.x.col_stride] : N(0));
            }
        }
        sums = team.sum(sums);
        // Every lane has the sums, so they share the writing.
        const auto writes = [&](int c) {
            return i < rows && exists(c) && team.lane(c) == team.lane(thread);
        };
        KRYLITH_UNROLL
        for (int c = 0; c < count; ++c) {
            if (writes(c))
                sums[c] = operands.result(operands.blend, i, first + c, sums[c],
                                          &operands.x(i, first + c));
        }
        KRYLITH_UNROLL
        for (int c = 0; c < count; ++c) {
            if (writes(c)) operands.y(i, first + c) = sums[c];
        }
    }
};

/// For an x that `has_chunks`. Neighbouring lanes take the chunks of one entry's row of x, which so
/// come from one line, and the team's further lanes take further entries.
template <Scalar T>
struct MultiplyChunksByTeams : TeamRows<T> {
    using TeamRows<T>::team, TeamRows<T>::rows, TeamRows<T>::offsets, TeamRows<T>::columns,
        TeamRows<T>::values;
    /// So many bits count the lanes of one entry.
    int shift;
    ChunkWriter<T> writer;

    KRYLITH_FUNCTION void operator()(Index thread, Index group) const {
        using N = kernels::Number<T>;
        constexpr int batch = 4;
        const Operands<T>& operands = this->operands;
        const Index i = team.row(thread);
        const int lane = team.lane(thread), step = team.size >> shift,
                  first =
                      ((static_cast<int>(group) << shift) + lane % (1 << shift)) * Chunk<T>::width;
        const bool exists = i < rows && first < operands.columns;
        const auto* x = reinterpret_cast<const Chunk<T>*>(operands.x.data + (exists ? first : 0));
        const auto stride = static_cast<int>(operands.x.row_stride * sizeof(N));
        const int end = exists ? offsets[i + 1] : 0;
        Chunk<T> sums{};
        KRYLITH_KEEP_LOOP
        for (int k = exists ? offsets[i] + (lane >> shift) : 0; k < end; k += batch * step) {
            int found[batch];
            N entries[batch];
            Chunk<T> factors[batch];
            for (int b = 0; b < batch; ++b) {
                found[b] = k + b * step < end ? columns[k + b * step] : -1;
                entries[b] = k + b * step < end ? values[k + b * step] : N(0);
            }
            for (int b = 0; b < batch; ++b)
                factors[b] = found[b] >= 0 ? *advanced(x, found[b], stride) : Chunk<T>{};
            for (int b = 0; b < batch; ++b)
                sums.add(kernels::conj_if(operands.conjugate, entries[b]), factors[b]);
        }
#ifdef __CUDA_ARCH__
        for (int distance = team.size / 2; distance >> shift > 0; distance /= 2)
            sums += from_other_lane(sums, distance);
#endif
        if (exists && lane >> shift == 0)
            writer.write(operands, operands.blend, i, first, sums,
                         [&] { return *advanced(x, static_cast<int>(i), stride); });
    }
};

/// A warp reads its rows' entries as one run, in whole lines, and passes their terms to the teams
/// through shared memory (Greathouse and Daga, "Efficient sparse matrix-vector multiplication on
/// GPUs using the CSR storage format", 2014).
template <Scalar T, int Batch>
struct MultiplyInRuns : TeamRows<T> {
    using TeamRows<T>::team, TeamRows<T>::rows, TeamRows<T>::offsets, TeamRows<T>::columns,
        TeamRows<T>::values;

    KRYLITH_FUNCTION kernels::Wide<T> operator()(Index thread, Index j) const {
        using N = kernels::Number<T>;
        const Index i = team.row(thread);
        const bool leads = i < rows && team.lane(thread) == 0;
        N sum = 0;
#ifdef __CUDA_ARCH__
        const Operands<T>& operands = this->operands;
        constexpr int run = Batch * warp_lanes;
        __shared__ N of_warps[block_threads / warp_lanes][run];
        N* terms = of_warps[threadIdx.x / warp_lanes];
        const int lane = threadIdx.x % warp_lanes;
        const int begin = offsets[i < rows ? i : rows], end = offsets[i < rows ? i + 1 : rows];
        if (leads && operands.relaxation.wanted()) operands.prefetch_relaxation(i, j);
        if (leads && !operands.relaxation.wanted() && !(operands.blend.beta() == N(0)))
            prefetch(&operands.y(i, j));
        const N* x = &operands.x(0, j);
        const int last = __shfl_sync(~0U, end, warp_lanes - 1);
        KRYLITH_KEEP_LOOP
        for (int first = __shfl_sync(~0U, begin, 0); first < last; first += run) {
            const int left = last - first - lane;
            const int* own_columns = advanced(columns, first + lane);
            const N* own_values = advanced(values, first + lane);
            int found[Batch];
            N entries[Batch], factors[Batch];
            for (int b = 0; b < Batch; ++b) {
                found[b] = b * warp_lanes < left ? stream(own_columns + b * warp_lanes) : 0;
                entries[b] = b * warp_lanes < left ? stream(own_values + b * warp_lanes) : N(0);
            }
            meet_lanes();
            for (int b = 0; b < Batch; ++b) factors[b] = *advanced(x, found[b]);
            meet_lanes();
            for (int b = 0; b < Batch; ++b)
                terms[b * warp_lanes + lane] =
                    kernels::conj_if(operands.conjugate, entries[b]) * factors[b];
            meet_lanes();
            const int stop = min(end - first, run);
            for (int k = max(begin - first, 0) + team.lane(thread); k < stop; k += team.size)
                sum += terms[k];
        }
#endif
        return this->store(i, j, leads, sum);
    }
};

/// Products with compressed rows that have 32-bit indices. It keeps neither argument alive.
/// Only a GPU takes a dot along.
template <Scalar T>
class TeamProduct {
public:
    TeamProduct(const Pattern& pattern, const kernels::Number<T>* values)
        : pattern_(pattern), values_(values), team_(team_for(pattern, 4)) {}

    void run(const Operands<T>& operands) const {
        if (!pattern_.device().is_cuda()) return HostRows<T>::multiply(pattern_, values_, operands);
        const Index entries = pattern_.entries();
        if (operands.columns > 2 && has_chunks(operands.x, operands.columns))
            return run_on_chunks(operands);
        if (operands.columns > 2) {
            using Pass = MultiplyGroupByTeams<T>;
            const Team team = team_for(pattern_, entries < least_entries_for_runs ? 2 : 8);
            return kernels::for_each(pattern_.device(), team.threads(pattern_.rows),
                                     ceil_div(operands.columns, Pass::count),
                                     Pass{rows_for(operands, team)});
        }
        if (entries < least_entries_for_runs || operands.x.row_stride != 1)
            return run<MultiplyByTeams<T>>(operands, team_);
        if (entries <= 4 * pattern_.rows)
            return run<MultiplyInRuns<T, 4>>(operands, Team(pattern_.device(), 1));
        run<MultiplyInRuns<T, 8>>(operands,
                                  Team::for_entries(pattern_.device(), entries, pattern_.rows, 8));
    }

private:
    static constexpr Index least_entries_for_runs = 1 << 19;

    TeamRows<T> rows_for(const Operands<T>& operands, Team team) const {
        return {{operands},
                team,
                pattern_.rows,
                static_cast<const int*>(pattern_.offsets.data()),
                static_cast<const int*>(pattern_.columns.data()),
                values_};
    }
    void run_on_chunks(const Operands<T>& operands) const {
        operands.require_short_stride();
        const Index chunks = operands.columns / Chunk<T>::width;
        const auto shift = static_cast<int>(std::bit_width(std::min<std::size_t>(chunks - 1, 7)));
        const Team of_entries =
                       team_for(pattern_, pattern_.entries() < least_entries_for_runs ? 4 : 32),
                   team(pattern_.device(), of_entries.size << shift);
        kernels::for_each(
            pattern_.device(), team.threads(pattern_.rows), ceil_div(chunks, 1 << shift),
            MultiplyChunksByTeams<T>{rows_for(operands, team), shift, ChunkWriter<T>(operands)});
    }
    template <class Pass>
    void run(const Operands<T>& operands, Team team) const {
        const Pass pass{rows_for(operands, team)};
        const Space threads(pattern_.device(), team.threads(pattern_.rows));
        if (operands.dot != nullptr) return kernels::reduce(threads, 1, pass);
        kernels::for_each(threads, operands.columns, pass);
    }
    /// A lane gets about `per_lane` entries of an average row, and up to 32 of the longest.
    static Team team_for(const Pattern& pattern, Index per_lane) {
        const Team usual =
            Team::for_entries(pattern.device(), pattern.entries(), pattern.rows, per_lane);
        return {pattern.device(), std::max<Index>(usual.size, pattern.longest_row() / 32)};
    }

    const Pattern& pattern_;
    const kernels::Number<T>* values_;
    Team team_;
};

}  // namespace krylith::detail
