#include "solvers/direct/fronts/assembly_tree.hpp"

#include <algorithm>
#include <numeric>

namespace krylith::detail {
namespace {

/// For each place its parent, or -1 (Liu, "A compact row storage scheme for Cholesky factors using
/// elimination trees", 1986).
std::vector<int> elimination_tree(const Neighbours& graph, const std::vector<int>& order) {
    const std::vector<int> places = inverse_of(order);
    std::vector<int> parents(order.size(), -1), ancestors(order.size(), -1);
    for (int i = 0; i < graph.order(); ++i) {
        for (int k = graph.offsets[order[i]]; k < graph.offsets[order[i] + 1]; ++k) {
            for (int j = places[graph.columns[k]]; j >= 0 && j < i;) {
                const int next = std::exchange(ancestors[j], i);
                if (next < 0) parents[j] = i;
                j = next;
            }
        }
    }
    return parents;
}

/// New places that keep each subtree together. The largest child comes last, since only that one
/// can share its parent's front.
std::vector<int> postorder(const std::vector<int>& parents) {
    const auto count = static_cast<int>(parents.size());
    std::vector<int> sizes(count, 1), largest(count, -1), places(count), free_end(count);
    for (int j = 0; j < count; ++j) {
        const int parent = parents[j];
        if (parent < 0) continue;
        sizes[parent] += sizes[j];
        if (largest[parent] < 0 || sizes[j] >= sizes[largest[parent]]) largest[parent] = j;
    }
    for (int j = count - 1, end_of_roots = count; j >= 0; --j) {
        const int parent = parents[j];
        if (parent >= 0 && largest[parent] == j) {
            places[j] = places[parent] - 1;
        } else {
            int& end = parent < 0 ? end_of_roots : free_end[parent];
            places[j] = end - 1;
            end -= sizes[j];
        }
        free_end[j] = places[j] - (largest[j] < 0 ? 0 : sizes[largest[j]]);
    }
    return places;
}

Fill fill_of(const Front& front) {
    const double pivots = front.pivots, border = front.border, order = front.order();
    return {pivots * (border + (pivots + 1) / 2),
            (order * order * order - border * border * border) / 3};
}

}  // namespace

std::vector<int> inverse_of(const std::vector<int>& permutation) {
    std::vector<int> inverse(permutation.size());
    for (int k = 0; k < std::ssize(permutation); ++k) inverse[permutation[k]] = k;
    return inverse;
}

std::optional<AssemblyTree> AssemblyTree::of(const Neighbours& graph, const std::vector<int>& order,
                                             double most_numbers) {
    const std::vector<int> given_parents = elimination_tree(graph, order),
                           moved = postorder(given_parents);
    std::vector<int> parents(order.size());
    AssemblyTree tree;
    tree.places.resize(order.size());
    for (std::size_t j = 0; j < order.size(); ++j) {
        tree.places[order[j]] = moved[j];
        parents[moved[j]] = given_parents[j] < 0 ? -1 : moved[given_parents[j]];
    }
    if (!tree.find_fronts(graph, inverse_of(tree.places), parents, most_numbers))
        return std::nullopt;
    tree.link_fronts();
    tree.share_out();
    return tree;
}

// A column joins the front of its last child if that stores only a few zeros (Ashcraft and Grimes,
// "The influence of relaxed supernode partitions on the multifrontal method", 1989).
bool AssemblyTree::find_fronts(const Neighbours& graph, const std::vector<int>& order,
                               const std::vector<int>& parents, double most_numbers) {
    const int count = graph.order();
    // The open front begins at `first`. Its rows are `rows`, and bear the present mark.
    std::vector<int> rows, added, marks(count, -1), unjoined;
    int first = 0, mark = 0;
    double zeros = 0;
    const auto close_before = [&](int end) {
        std::erase_if(rows, [&](int row) { return row < end; });
        std::ranges::sort(rows);
        if (!rows.empty()) unjoined.push_back(static_cast<int>(fronts.size()));
        fronts.push_back({.first = first,
                          .pivots = end - first,
                          .border = static_cast<int>(rows.size()),
                          .border_start = std::ssize(border_places),
                          .factor_start = factor_numbers});
        border_places.insert(border_places.end(), rows.begin(), rows.end());
        factor_numbers += fronts.back().factor().size();
        first = end;
        zeros = 0;
    };
    for (int j = 0; j < count; ++j) {
        const auto add = [&](int row) {
            if (row >= j && std::exchange(marks[row], mark) != mark) added.push_back(row);
        };
        add(j);
        for (int k = graph.offsets[order[j]]; k < graph.offsets[order[j] + 1]; ++k)
            add(places[graph.columns[k]]);
        for (; !unjoined.empty() && border_of(fronts[unjoined.back()]).front() == j;
             unjoined.pop_back())
            std::ranges::for_each(border_of(fronts[unjoined.back()]), add);

        const double pivots = j - first, height = static_cast<double>(rows.size() + added.size());
        zeros += pivots * static_cast<double>(added.size());
        if (zeros > 6 + 0.12 * (pivots + 1) * (height - pivots / 2)) {
            close_before(j);
            unjoined.pop_back();
        }
        rows.insert(rows.end(), added.begin(), added.end());
        added.clear();
        if (parents[j] != j + 1) {
            close_before(j + 1);
            rows.clear();
            ++mark;
        }
        if (static_cast<double>(factor_numbers) > most_numbers) return false;
    }
    return true;
}

void AssemblyTree::link_fronts() {
    front_of.resize(places.size());
    for (int f = 0; f < std::ssize(fronts); ++f) {
        std::fill_n(&front_of[fronts[f].first], fronts[f].pivots, f);
        fronts[f].first_below = f;
    }
    in_parent.resize(border_places.size());
    for (Front& front : fronts) {
        fill = {fill.entries + fill_of(front).entries, fill.flops + fill_of(front).flops};
        if (front.border == 0) continue;
        front.parent = front_of[border_of(front).front()];
        Front& parent = fronts[front.parent];
        parent.first_below = std::min(parent.first_below, front.first_below);
        const int* theirs = border_of(parent).data();
        int* position = &in_parent[front.border_start];
        int k = 0;
        for (const int row : border_of(front)) {
            const bool is_pivot = row < parent.first + parent.pivots;
            while (!is_pivot && theirs[k] < row) ++k;
            *position++ = is_pivot ? row - parent.first : parent.pivots + k;
        }
    }
}

// The cut does not depend on the threads, so neither do the bits.
void AssemblyTree::share_out() {
    const auto count = static_cast<int>(fronts.size());
    // Beside its flops, a front moves each of its entries a few times.
    std::vector<double> work_before(count + 1);
    for (int f = 0; f < count; ++f) {
        const double order = fronts[f].order();
        work_before[f + 1] = work_before[f] + fill_of(fronts[f]).flops + 30 * order * order + 5000;
    }
    const auto work_of = [&](int f) {
        return work_before[f + 1] - work_before[fronts[f].first_below];
    };
    const double most = std::max(work_before.back() / 128, 1e7);
    std::vector<int> heights(count);
    for (int f = 0; f < count; ++f) {
        const int parent = fronts[f].parent;
        if (work_of(f) > most) {
            levels.resize(std::max<std::size_t>(levels.size(), heights[f] + 1));
            levels[heights[f]].push_back(f);
            if (parent >= 0) heights[parent] = std::max(heights[parent], heights[f] + 1);
        } else if (parent < 0 || work_of(parent) > most) {
            subtrees.push_back(f);
        }
    }
    std::ranges::stable_sort(subtrees, std::greater(), work_of);

    const auto size_of = [&](int f) { return static_cast<double>(fronts[f].update().size()); };
    double held = 0;
    for (const int f : subtrees) held += size_of(f);
    update_numbers = 2 * held;
    for (const std::vector<int>& level : levels) {
        for (const int f : level) held += size_of(f);
        update_numbers = std::max(update_numbers, held);
        for (const int f : level) each_child(f, [&](int child) { held -= size_of(child); });
    }
}

}  // namespace krylith::detail
