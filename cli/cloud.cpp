#include "cli/cloud.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>

#include "bench/parallel.hpp"
#include "cli/bench_names.hpp"

namespace krylith::cli {
namespace {

/// In the points' mean distance. A ball of this radius holds 15.5 of them.
constexpr double cloud_radius = 1.547;

using Position = std::array<double, 3>;

/// The bits of three coordinates below 512, interleaved.
int morton_code(const Position& point) {
    int code = 0;
    for (int bit = 0; bit < 27; ++bit)
        code |= (static_cast<int>(point[bit % 3]) >> bit / 3 & 1) << bit;
    return code;
}

/// The points, and for each bin of the cube those that lie in it. A bin is as wide as the radius.
class Cloud {
public:
    Cloud(int m, bool sorted)
        : side_(static_cast<int>(m / cloud_radius) + 1),
          points_(Index{m} * m * m),
          bin_starts_(Index{side_} * side_ * side_ + 1),
          members_(points_.size()) {
        parallel_for(std::ssize(points_), [&](Index k) {
            for (int axis = 0; axis < 3; ++axis) points_[k][axis] = m * hash(-1 - axis, k);
        });
        if (sorted) sort_points();
        for (const Position& point : points_) ++bin_starts_[bin_of(point)];
        std::partial_sum(bin_starts_.begin(), bin_starts_.end(), bin_starts_.begin());
        for (int k = 0; k < std::ssize(points_); ++k)
            members_[--bin_starts_[bin_of(points_[k])]] = k;
    }

    void append_neighbours(int row, std::vector<int>& columns) const {
        const Position& from = points_[row];
        const auto before = std::ssize(columns);
        const auto low = [&](int axis) { return std::max(place(from[axis]) - 1, 0); };
        const auto end = [&](int axis) { return std::min(place(from[axis]) + 2, side_); };
        for (int z = low(2); z < end(2); ++z) {
            for (int y = low(1); y < end(1); ++y) {
                for (int k = bin_starts_[bin(low(0), y, z)]; k < bin_starts_[bin(end(0), y, z)];
                     ++k) {
                    if (are_near(from, points_[members_[k]])) columns.push_back(members_[k]);
                }
            }
        }
        std::sort(columns.begin() + before, columns.end());
    }

private:
    static bool are_near(const Position& a, const Position& b) {
        const double x = a[0] - b[0], y = a[1] - b[1], z = a[2] - b[2];
        return x * x + y * y + z * z <= cloud_radius * cloud_radius;
    }
    static int place(double coordinate) { return static_cast<int>(coordinate / cloud_radius); }
    int bin(int x, int y, int z) const { return (z * side_ + y) * side_ + x; }
    int bin_of(const Position& point) const {
        return bin(place(point[0]), place(point[1]), place(point[2]));
    }

    void sort_points() {
        std::vector<std::pair<int, Position>> coded;
        coded.reserve(points_.size());
        for (const Position& point : points_) coded.emplace_back(morton_code(point), point);
        std::sort(coded.begin(), coded.end());
        std::ranges::transform(coded, points_.begin(), &std::pair<int, Position>::second);
    }

    int side_;
    std::vector<Position> points_;
    std::vector<int> bin_starts_, members_;
};

}  // namespace

RowSource cloud(int m, bool sorted) {
    return {m * m * m,
            [points = std::make_shared<const Cloud>(m, sorted)](
                int row, std::vector<int>& columns) { points->append_neighbours(row, columns); }};
}

}  // namespace krylith::cli
