#pragma once

#include <cudss.h>

#include <cstddef>

#include "solvers/direct/cudss_library.hpp"
#include "tests/interfaces/abi.hpp"

using krylith::detail::Cudss;
using Handler = Cudss::MemoryHandler;
using TheirHandler = cudssDeviceMemHandler_t;

#define SAME_MEMBER(ours, theirs)                                 \
    (offsetof(Handler, ours) == offsetof(TheirHandler, theirs) && \
     same_abi<decltype(Handler::ours), decltype(TheirHandler::theirs)>())
template <>
constexpr bool same_parts<Handler, TheirHandler> = sizeof(Handler) == sizeof(TheirHandler);
static_assert(SAME_MEMBER(context, ctx) && SAME_MEMBER(name, name));
static_assert(SAME_MEMBER(allocate, device_alloc) && SAME_MEMBER(release, device_free));

#define SAME(ours, theirs) static_assert(int{Cudss::ours} == int{theirs})
SAME(success, CUDSS_STATUS_SUCCESS);
SAME(allocation_failed, CUDSS_STATUS_ALLOC_FAILED);
SAME(not_supported, CUDSS_STATUS_NOT_SUPPORTED);
SAME(analysis, CUDSS_PHASE_ANALYSIS);
SAME(factorization, CUDSS_PHASE_FACTORIZATION);
SAME(solution, CUDSS_PHASE_SOLVE);
SAME(general, CUDSS_MTYPE_GENERAL);
SAME(symmetric, CUDSS_MTYPE_SYMMETRIC);
SAME(hermitian, CUDSS_MTYPE_HERMITIAN);
SAME(both, CUDSS_MVIEW_FULL);
SAME(lower, CUDSS_MVIEW_LOWER);
SAME(column_major, CUDSS_LAYOUT_COL_MAJOR);
SAME(from_zero, CUDSS_BASE_ZERO);
SAME(matching, CUDSS_CONFIG_MATCHING_ALG);
SAME(solve_mode, CUDSS_CONFIG_SOLVE_MODE);
SAME(pivoting, CUDSS_CONFIG_PIVOT_TYPE);
SAME(pivot_floor, CUDSS_CONFIG_PIVOT_EPSILON);
SAME(tree_levels, CUDSS_CONFIG_ND_NLEVELS);
SAME(deterministic_mode, CUDSS_CONFIG_DETERMINISTIC_MODE);
SAME(info, CUDSS_DATA_INFO);
SAME(factor_entries, CUDSS_DATA_LU_NNZ);
SAME(raised_pivots, CUDSS_DATA_NPIVOTS);
SAME(inertia, CUDSS_DATA_INERTIA);
SAME(diagonal, CUDSS_DATA_DIAG);
SAME(user_order, CUDSS_DATA_USER_PERM);
SAME(memory_estimates, CUDSS_DATA_MEMORY_ESTIMATES);
SAME(user_tree, CUDSS_DATA_USER_ND_PARTITION_TREE);
SAME(flops, CUDSS_DATA_FLOPS);
SAME(transposed, CUDSS_SOLVE_MODE_TRANSPOSE);
SAME(without_pivoting, CUDSS_PIVOT_NONE);
SAME(without_matching, CUDSS_MATCHING_ALG_NONE);
SAME(matching_by_product, CUDSS_MATCHING_ALG_MAX_DIAG_PRODUCT);
SAME(automatic_matching, CUDSS_MATCHING_ALG_AUTO);
// These settings are passed as an int.
static_assert(same_abi<int, cudssPivotType_t>() && same_abi<int, cudssMatchingAlg_t>() &&
              same_abi<int, cudssSolveMode_t>());
