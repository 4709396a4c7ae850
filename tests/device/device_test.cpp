#include <cstdlib>

#include <krylith/installation.hpp>
#include <krylith/krylith.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"

namespace krylith::test {
namespace {

TEST_CASE("best is the GPU where there is one", "[device]") {
    CHECK(Device::best().is_cuda() == (Device::cuda_count() > 0));
    CHECK(Device::host().ordinal() == -1);
    CHECK(Device::host() == Device::host());
}

TEST_CASE("a GPU that is missing is an error, not the host", "[device]") {
    CHECK_REFUSED("cannot use cuda:" + std::to_string(Device::cuda_count()),
                  Device::cuda(Device::cuda_count()));
}

TEST_CASE("a card of NVIDIA's is seen without a driver, and its other parts are not", "[device]") {
    const TemporaryFolder bus;
    const auto add = [&](const std::string& slot, const char* vendor, const char* kind) {
        std::filesystem::create_directory(bus.path() / slot);
        bus.write(slot + "/vendor", vendor);
        bus.write(slot + "/class", kind);
        return detail::has_nvidia_card(bus.path());
    };
    CHECK_FALSE(detail::has_nvidia_card(bus.path() / "absent"));
    CHECK_FALSE(add("integrated", "0x8086\n", "0x030000\n"));
    CHECK_FALSE(add("audio", "0x10de\n", "0x040300\n"));
    CHECK(add("compute", "0x10de\n", "0x030200\n"));
}

TEST_CASE("objects keep their device alive, and give their memory back", "[device]") {
    ON_EVERY_DEVICE;
    {
        const MultiVector<double> x(device, 1000, 2);
        CHECK(device.memory_use().bytes >= 16000);
    }
    CHECK(device.memory_use().bytes == 0);
    CHECK(device.memory_use().peak_bytes >= 16000);
    device.trim();

    MultiVector<double> orphan(open_device(device.ordinal()), 4);
    fill(orphan, 1.5);
    CHECK(norm(orphan)[0] == 3);
}

TEST_CASE("a size that cannot be had is refused with its bytes", "[device]") {
    ON_EVERY_DEVICE;
    CHECK_REFUSED("asked for 9007199254740992 bytes", MultiVector<double>(device, Index{1} << 50));
    CHECK_REFUSED("does not fit in 64 bits", MultiVector<double>(device, Index{1} << 40, 1 << 30));
    CHECK_REFUSED("-3", MultiVector<double>(device, -3));
    CHECK(norm(MultiVector<double>(device, 5))[0] == 0);
}

TEST_CASE("the host takes its memory from the caller's allocator", "[device]") {
    struct Counting final : Allocator {
        std::size_t held = 0;
        void* allocate(std::size_t bytes, CudaStream /*stream*/) override {
            held += bytes;
            return std::aligned_alloc(256, (bytes + 255) / 256 * 256);
        }
        void deallocate(void* memory, std::size_t bytes, CudaStream /*stream*/) noexcept override {
            held -= bytes;
            std::free(memory);
        }
    };
    const auto allocator = std::make_shared<Counting>();
    {
        const MultiVector<float> x(Device::host(allocator), 64);
        CHECK(allocator->held == 256);
    }
    CHECK(allocator->held == 0);
}

TEST_CASE("operands on different devices are refused", "[device]") {
    if (Device::cuda_count() == 0) SKIP("there is no GPU");
    const Device gpu = Device::cuda();
    MultiVector<double> y(gpu, 3);
    fill(y, 2);
    CHECK_REFUSED("x is on the device host", copy(MultiVector<double>(Device::host(), 3), y));
    CHECK_REFUSED("another Device", copy(MultiVector<double>(Device::cuda(), 3), y));
    CHECK_REFUSED("x is on the device host",
                  DenseMatrix<double>(gpu, 3, 3).apply(MultiVector<double>(Device::host(), 3), y));
    std::vector<double> pageable(3);
    CHECK_REFUSED("cannot reach", View<double>(gpu, pageable.data(), 3));
    CHECK(norm(y, Norm::one)[0] == 6);
}

}  // namespace
}  // namespace krylith::test
