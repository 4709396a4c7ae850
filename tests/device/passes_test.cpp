#include <krylith/algebra.hpp>
#include <krylith/kernels.hpp>

#include "tests/support/catch.hpp"

namespace krylith::test {
namespace {

using namespace kernels;

struct SumRowNumbers {
    Index* totals;
    KRYLITH_FUNCTION bool begin(Index j) const { return j != 1; }
    KRYLITH_FUNCTION Index operator()(Index i, Index j) const { return i + j; }
    KRYLITH_FUNCTION void finish(Index j, Index total) const { totals[j] = total; }
};

struct Below {
    const int* counter;
    int limit;
    KRYLITH_FUNCTION bool operator()() const { return *counter < limit; }
};

struct Add {
    int* counter;
    int step;
    KRYLITH_FUNCTION void operator()(Index /*only*/) const { *counter += step; }
};

TEST_CASE("reduce visits each row once, and leaves out the columns that begin declines",
          "[device]") {
    ON_EVERY_DEVICE;
    const Index rows = GENERATE(0, 1, 257, 1'000'003);
    const Array<Index> totals(device, std::vector<Index>{-1, -1, -1});
    reduce(Space(device, rows), 3, SumRowNumbers{totals.data()});
    const Index sum = rows * (rows - 1) / 2;
    CHECK(totals.to_host() == std::vector<Index>{sum, -1, sum + 2 * rows});
}

TEST_CASE("loops nest, with and without a graph", "[device]") {
    ON_EVERY_DEVICE;
    Array<int> counters(device, 3);
    int *outer = counters.data(), *inner = outer + 1, *total = outer + 2;
    const auto work = [&] {
        counters.clear();
        repeat_while(device, Below{outer, 5}, [&] {
            repeat_while(device, Below{inner, 3}, [&] {
                for_each(device, 1, Add{inner, 1});
                for_each(device, 1, Add{total, 1});
            });
            for_each(device, 1, Add{inner, -3});
            for_each(device, 1, Add{outer, 1});
        });
        repeat_while(device, Below{outer, 0}, [&] { for_each(device, 1, Add{total, 100}); });
    };
    work();
    CHECK(counters.to_host() == std::vector<int>{5, 0, 15});

    const Graph graph(device, work);
    for (int launch = 0; launch < 2; ++launch) {
        counters.clear();
        graph.launch();
        CHECK(counters.to_host() == std::vector<int>{5, 0, 15});
    }
}

TEST_CASE("a graph may not allocate, read back or wait, and the device outlives the error",
          "[device]") {
    ON_EVERY_DEVICE;
    Array<int> counter(device, 1);
    counter.clear();
    const auto in_a_loop = [&](const std::function<void()>& body) {
        Graph(device, [&] { repeat_while(device, Below{counter.data(), 1}, body); }).launch();
    };
    CHECK_REFUSED("cannot allocate", in_a_loop([&] { Array<int>(device, 1); }));
    CHECK_REFUSED("cannot read a value back", in_a_loop([&] { counter.read(0); }));
    CHECK_REFUSED("cannot wait", in_a_loop([&] { device.synchronize(); }));
    in_a_loop([&] { for_each(device, 1, Add{counter.data(), 7}); });
    CHECK(counter.read(0) == 7);
}

}  // namespace
}  // namespace krylith::test
