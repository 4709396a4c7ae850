#pragma once

// The build and the Python package read the version from this file.
#define KRYLITH_VERSION_MAJOR 0
#define KRYLITH_VERSION_MINOR 3
#define KRYLITH_VERSION_PATCH 0
#define KRYLITH_VERSION_STRING "0.3.0"
