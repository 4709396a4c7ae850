#include <Kokkos_Core.hpp>

int main() { return Kokkos::is_initialized() ? 1 : 0; }
