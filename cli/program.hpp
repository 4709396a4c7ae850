#pragma once

namespace krylith::cli {

/// The whole `krylith` program, which the wheels hold too. It takes over the process's signals.
int run_program(int argc, char** argv);

}  // namespace krylith::cli
