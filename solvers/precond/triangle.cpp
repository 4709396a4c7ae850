#include "solvers/precond/triangle.hpp"

#include "solvers/precond/entries.hpp"

namespace krylith::detail {
namespace {

struct FindLevel {
    PatternView pattern;
    IndexPointer levels, rows;

    KRYLITH_FUNCTION void operator()(Index row) const {
        Index level = 0;
        for (Index k = pattern.offsets[row]; k < pattern.offsets[row + 1]; ++k) {
            const Index after = levels[pattern.columns[k]] + 1;
            level = after > level ? after : level;
        }
        levels.set(row, level);
        rows.set(row, row);
    }
};

}  // namespace

Triangle::Triangle(const Pattern& whole, bool upper, bool with_order)
    : pattern_(strict_triangle(whole, upper)),
      upper_(upper),
      order_(whole.device()),
      done_(whole.device()) {
    const Device& device = whole.device();
    if (!with_order || !device.is_cuda()) return;
    done_ = kernels::Array<int>(device, whole.rows + 1);
    IndexArray levels(device, whole.rows, whole.offsets.wide()),
        rows(device, whole.rows, levels.wide());
    for_each_in_order(device, precedence(),
                      FindLevel{pattern_->view(), levels.pointer(), rows.pointer()});
    sort_by_key(levels, rows, whole.rows);
    order_ = std::move(rows);
}

}  // namespace krylith::detail
