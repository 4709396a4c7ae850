#pragma once

// The build and the Python package read the version from this file.
#define KRYLITH_VERSION_MAJOR 0
#define KRYLITH_VERSION_MINOR 2
#define KRYLITH_VERSION_PATCH 0
#define KRYLITH_VERSION_STRING "0.2.0"
