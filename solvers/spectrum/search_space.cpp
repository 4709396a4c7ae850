#include "solvers/spectrum/search_space.hpp"

#include <algorithm>
#include <numeric>

namespace krylith::detail {
namespace {

std::vector<Index> counted(Index count) {
    std::vector<Index> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
}

/// False if a column is not finite.
template <Scalar T>
bool normalise(const View<T>& vectors) {
    const auto lengths = norm(vectors);
    for (Index j = 0; j < vectors.cols(); ++j) {
        if (!std::isfinite(lengths[j])) return false;
        const bool is_usable = lengths[j] >= std::numeric_limits<Real<T>>::min();
        scale(is_usable ? 1 / lengths[j] : 0, vectors.column(j));
    }
    return true;
}

}  // namespace

template <Scalar T>
SearchSpace<T>::SearchSpace(const Pencil<T>& pencil, Focus<T>& focus, Index width,
                            std::optional<MultiVector<T>> constraints)
    : pencil_(pencil),
      focus_(focus),
      room_(width),
      basis_(pencil.space(), 3 * width),
      images_(pencil.space(), 3 * width),
      masses_(pencil.space(), pencil.M ? 3 * width : 0),
      spare_(pencil.space(), 3 * width),
      constraints_(std::move(constraints).value_or(MultiVector<T>(pencil.space(), 0))),
      masses_of_constraints_(zeros_like(constraints_)),
      products_(pencil.space(), std::max(3 * width, constraints_.cols())) {
    if (constraints_.cols() == 0) return;
    if (!normalise<T>(constraints_))
        refuse_input("constraints", "eigenpairs: the constraints hold an Inf or a NaN");
    const auto take_masses = [&] {
        pencil.M ? pencil.M->apply(constraints_, masses_of_constraints_)
                 : copy(constraints_, masses_of_constraints_);
    };
    for (int pass = 0; pass < 2; ++pass) {
        take_masses();
        const Small combinations = products_.gram(masses_of_constraints_, constraints_)
                                       .orthonormalising(pencil.space(), 20 * Pencil<T>::epsilon)
                                       .combinations;
        if (combinations.cols() < constraints_.cols())
            refuse_input("constraints", "eigenpairs: the constraints depend on each other");
        products_.combine(constraints_, combinations, 0, masses_of_constraints_);
        std::swap(constraints_, masses_of_constraints_);
    }
    take_masses();
}

template <Scalar T>
std::pair<Index, bool> SearchSpace<T>::orthonormalise(Index count, bool is_first) {
    constexpr double epsilon = Pencil<T>::epsilon;
    const View<T> w = next(count), Mw = masses().columns(size_, count);
    std::vector<double> removed(count);
    const auto remove = [&](const View<const T>& known, const View<const T>& its_masses) {
        Small parts = products_.gram(its_masses, w);
        for (Index j = 0; j < count; ++j) {
            for (Index i = 0; i < parts.rows(); ++i) {
                removed[j] += std::norm(parts(i, j));
                parts(i, j) = -parts(i, j);
            }
        }
        products_.combine(known, parts, 1, w);
    };
    remove(constraints_, masses_of_constraints_);
    remove(basis_.columns(0, size_), masses().columns(0, size_));
    if (pencil_.M) pencil_.M->apply(w, Mw);

    Small gram = products_.gram(Mw, w);
    double loss = 1;
    for (Index j = 0; j < count; ++j) {
        // What a second pass shrinks again was only rounding.
        const double left = std::abs(gram(j, j));
        if (left > (is_first ? epsilon * epsilon : 0.01) * removed[j]) {
            loss = std::max(loss, removed[j] / left);
            continue;
        }
        for (Index i = 0; i < count; ++i) gram(i, j) = gram(j, i) = 0;
    }
    if (!gram.is_finite()) return {0, false};
    const auto found = gram.orthonormalising(pencil_.space(), 8 * epsilon);
    if (found.least < -0.01 && loss * epsilon < 1e-3)
        refuse_indefinite_mass("x^H M x is negative for some x");
    const Index kept = found.combinations.cols();
    const auto transform = [&](const View<T>& vectors) {
        products_.combine(vectors, found.combinations, 0, spare(0, kept));
        copy(spare(0, kept), vectors.columns(0, kept));
    };
    transform(w);
    // The Rayleigh-Ritz step makes up for a slight loss of orthogonality, but not to constraints.
    const double worn = std::sqrt(loss / found.least_kept) + 1 / found.least_kept;
    const bool again = worn * epsilon > 1e-4 || worn > 1e6 || (constraints_.cols() > 0 && worn > 8);
    if (pencil_.M && !again) pencil_.M->apply(next(kept), Mw.columns(0, kept));
    return {kept, again};
}

template <Scalar T>
std::optional<Index> SearchSpace<T>::add(Index count) {
    if (!normalise(next(count))) return std::nullopt;
    bool again = true;
    for (int pass = 0; again && count > 0; ++pass) {
        if (pass == 4) return 0;
        std::tie(count, again) = orthonormalise(count, pass == 0);
    }
    if (count > 0)
        focus_.apply(next(count), masses().columns(size_, count), images_.columns(size_, count));
    size_ += count;
    return count;
}

template <Scalar T>
std::vector<Index> SearchSpace<T>::most_wanted(const std::vector<double>& values) const {
    std::vector<Index> order = counted(std::ssize(values));
    std::ranges::stable_sort(order, {}, [&](Index j) { return focus_.rank(values[j]); });
    if (std::ssize(order) <= room_) return order;
    // An end of the spectrum that has no vector could hide a value that is wanted, so the last two
    // places go to different ends.
    if (focus_.has_two_sides() && room_ > 2) {
        const bool is_positive = values[order[room_ - 2]] > 0;
        const auto other = std::find_if(order.begin() + room_ - 1, order.end(),
                                        [&](Index j) { return (values[j] > 0) != is_positive; });
        const Index farthest = is_positive ? 0 : std::ssize(values) - 1;
        if (other != order.end()) {
            order[room_ - 1] = *other;
        } else if (std::count(order.begin(), order.begin() + room_, farthest) == 0) {
            order[room_ - 1] = farthest;
        }
    }
    order.resize(room_);
    return order;
}

template <Scalar T>
bool SearchSpace<T>::extract(std::span<const Index> active) {
    const Space& ranks = pencil_.space();
    const View<T> S = basis_.columns(0, size_), MS = masses().columns(0, size_);
    const Small G = products_.gram(MS, S),
                H = products_.gram(focus_.inverts() ? MS : S, images_.columns(0, size_));
    if (!G.is_finite() || !H.is_finite()) return false;
    const Small whitening = G.orthonormalising(ranks, 1e-4).combinations;
    Small vectors = whitening.times(H.times(whitening), Op::adjoint);
    const std::vector<double> values = vectors.diagonalise(ranks);
    if (std::ssize(values) < width() || !std::isfinite(values.at(0))) return false;
    vectors = whitening.times(vectors);

    const std::vector<Index> kept = most_wanted(values);
    std::vector<Index> others = counted(std::ssize(values));
    std::erase_if(others, [&](Index j) { return std::ranges::count(kept, j) > 0; });
    const Small X = vectors.columns(kept), rest = vectors.columns(others);
    // A step is the part of a new vector that was not in the old X. Its part outside the new X is
    // made orthonormal here, where that is cheap (Hetmaniuk and Lehoucq, "Basis selection in
    // LOBPCG", 2006).
    Small steps = X.columns(active);
    for (Index j = 0; j < steps.cols(); ++j) std::fill_n(&steps(0, j), width(), 0);
    steps = rest.times(G.times(steps), Op::adjoint);
    for (int pass = 0; pass < 2; ++pass)
        steps = steps.times(
            steps.times(steps, Op::adjoint).orthonormalising(ranks, 1e-14).combinations);
    const Small both = X.beside(rest.times(steps));

    for (MultiVector<T>* own : {&basis_, &images_, &masses_}) {
        if (own->cols() == 0) continue;
        products_.combine(own->columns(0, size_), both, 0, spare_.columns(0, both.cols()));
        std::swap(*own, spare_);
    }
    size_ = both.cols();
    values_.clear();
    for (const Index j : kept) values_.push_back(values[j]);
    return true;
}

template <Scalar T>
void SearchSpace<T>::renew() {
    const View<T> S = basis_.columns(0, size_), MS = masses().columns(0, size_);
    if (pencil_.M) pencil_.M->apply(S, MS);
    focus_.apply(S, MS, images_.columns(0, size_));
}

template <Scalar T>
void SearchSpace<T>::subtract(const View<const T>& images, const View<const T>& masses,
                              std::span<const double> values, const View<T>& r) {
    Small diagonal(r.cols(), r.cols());
    for (Index j = 0; j < r.cols(); ++j) diagonal(j, j) = -values[j];
    if (images.data() != r.data()) copy(images, r);
    products_.combine(masses, diagonal, 1, r);
}

template <Scalar T>
void SearchSpace<T>::remove_reactions(const View<T>& r) {
    if (constraints_.cols() == 0) return;
    Small parts = products_.gram(constraints_, r);
    for (auto& part : parts.elements()) part = -part;
    products_.combine(masses_of_constraints_, parts, 1, r);
}

KRYLITH_INSTANTIATE_CLASS(SearchSpace);

}  // namespace krylith::detail
