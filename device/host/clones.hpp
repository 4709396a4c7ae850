#pragma once

// Before a hot function of the host. The loader picks the clone that the CPU can run.
#if defined(__x86_64__) && !defined(__clang__)
#define KRYLITH_CPU_CLONES [[gnu::flatten, gnu::target_clones("arch=x86-64-v3", "default")]]
#else
#define KRYLITH_CPU_CLONES
#endif
