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

constexpr Cudss cudss{.major = CUDSS_VERSION_MAJOR, .minor = CUDSS_VERSION_MINOR};
static_assert(same_abi<std::conditional_t<cudss.is_0_7(), Cudss::CreateCsr<cudaDataType>,
                                          Cudss::CreateCsr<cudaDataType, cudaDataType>>,
                       decltype(&cudssMatrixCreateCsr)>());

#define SAME(ours, theirs) static_assert(int{ours} == int{theirs})
SAME(cudss.success, CUDSS_STATUS_SUCCESS);
SAME(cudss.allocation_failed, CUDSS_STATUS_ALLOC_FAILED);
SAME(cudss.not_supported, CUDSS_STATUS_NOT_SUPPORTED);
SAME(cudss.analysis, CUDSS_PHASE_ANALYSIS);
SAME(cudss.factorization, CUDSS_PHASE_FACTORIZATION);
SAME(cudss.solution, CUDSS_PHASE_SOLVE);
SAME(cudss.general, CUDSS_MTYPE_GENERAL);
SAME(cudss.symmetric, CUDSS_MTYPE_SYMMETRIC);
SAME(cudss.hermitian, CUDSS_MTYPE_HERMITIAN);
SAME(cudss.real_definite, CUDSS_MTYPE_SPD);
SAME(cudss.both, CUDSS_MVIEW_FULL);
SAME(cudss.lower, CUDSS_MVIEW_LOWER);
SAME(cudss.column_major, CUDSS_LAYOUT_COL_MAJOR);
SAME(cudss.from_zero, CUDSS_BASE_ZERO);
SAME(cudss.info, CUDSS_DATA_INFO);
SAME(cudss.inertia, CUDSS_DATA_INERTIA);
SAME(cudss.memory_estimates(), CUDSS_DATA_MEMORY_ESTIMATES);
SAME(cudss.deterministic_mode(), CUDSS_CONFIG_DETERMINISTIC_MODE);
SAME(cudss.pivoting(), CUDSS_CONFIG_PIVOT_TYPE);
SAME(cudss.without_pivoting(), CUDSS_PIVOT_NONE);
// Each setting is passed as an int.
static_assert(same_abi<int, cudssPivotType_t>());

#if CUDSS_VERSION < 800
SAME(cudss.matching, CUDSS_CONFIG_USE_MATCHING);
SAME(cudss.with_matching(), true);
SAME(cudss.without_matching, false);
#else
SAME(cudss.matching, CUDSS_CONFIG_MATCHING_ALG);
SAME(cudss.with_matching(), CUDSS_MATCHING_ALG_MAX_DIAG_PRODUCT);
SAME(cudss.without_matching, CUDSS_MATCHING_ALG_NONE);
static_assert(same_abi<int, cudssMatchingAlg_t>());
// Krylith passes CUDA's names for the types to every release.
SAME(CUDA_R_32I, CUDSS_R_32I);
SAME(CUDA_R_32F, CUDSS_R_32F);
SAME(CUDA_R_64F, CUDSS_R_64F);
SAME(CUDA_C_32F, CUDSS_C_32F);
SAME(CUDA_C_64F, CUDSS_C_64F);
#endif
