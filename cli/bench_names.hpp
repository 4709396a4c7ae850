#pragma once

namespace krylith::bench {}

// The program prints, times and keeps its test data with that library.
namespace krylith::cli {
using namespace bench;
}
