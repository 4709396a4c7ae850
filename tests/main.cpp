#if KRYLITH_CATCH_VERSION == 2
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#else
#include <catch2/catch_session.hpp>
#endif

#include <iostream>

#include <krylith/device.hpp>

#include "cli/host_runtime.hpp"
#include "cli/world.hpp"

// A test asks for more memory than there is, and expects an error.
extern "C" const char* __asan_default_options() { return "allocator_may_return_null=1"; }

int main(int argc, char** argv) {  // NOLINT(*-exception-escape)
    const krylith::cli::World world;
    const krylith::cli::HostRuntime runtime;
    if (krylith::Device::cuda_count() == 0) std::cout << "No GPU: testing on the host alone.\n";
    Catch::Session runner;
#if KRYLITH_CATCH_VERSION > 2
    // Recent releases shuffle the tests, and each rank of MPI would do so differently.
    runner.configData().runOrder = Catch::TestRunOrder::Declared;
#endif
    return runner.run(argc, argv);
}
