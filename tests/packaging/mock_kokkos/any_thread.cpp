// Exits with 0 if each thread's tasks all run, and those of Kokkos' own thread run on Kokkos.
#include <Kokkos_Core.hpp>

#include <krylith/kernels/runtime.hpp>

int main() {
    Kokkos::initialize();
    krylith::Index sum = 0;
    const auto work = [&] { krylith::detail::run_on_host(5, [&](krylith::Index k) { sum += k; }); };
    std::thread(work).join();
    work();
    return sum == 20 && Kokkos::launches == 1 ? 0 : 1;
}
