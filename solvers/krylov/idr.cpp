// Van Gijzen and Sonneveld, "Algorithm 913: an elegant IDR(s) variant that efficiently exploits
// biorthogonality properties", 2011, with the inner products of a step in one pass (Collignon and
// van Gijzen, "Minimizing synchronization in IDR(s)", 2011). An iteration is one product: step k <
// s makes g_k, and step s enters the next space. The shadow vectors P are hashed, and not stored.

#include <krylith/krylov.hpp>
#include <krylith/method.hpp>

namespace krylith {
namespace detail::idr {

using namespace kernels;

namespace {

constexpr int max_shadows = 8;

template <class T>
struct Recurrence {
    int k;
    /// Each restart takes other shadow vectors.
    Index seed;
    /// The length of the step: beta along u_k, or omega along M r.
    Wide<T> step, omega;
    /// f = P^H r, mu = P^H G, and the coefficients of the next combination of G and of U.
    Wide<T> f[max_shadows], mu[max_shadows][max_shadows], c[max_shadows];
};

/// What every pass holds. t = A z, and `mv` is M v, or v itself where M is diagonal.
template <class T>
struct Vectors {
    Column* columns;
    Recurrence<T>* recurrences;
    int s;
    Diagonal<T> diagonal;
    Elements<T> r, z, mv, t, x, g_block, u_block;
    Index first_row;
    int k = 0;
    Index seed = 0;

    using Sum = Sums<Wide<T>, max_shadows + 1>;

    KRYLITH_FUNCTION bool begin(Index j) {
        k = recurrences[j].k;
        seed = recurrences[j].seed;
        return columns[j].iterating();
    }
    KRYLITH_FUNCTION Number<T>& g(Index i, int l, Index j) const { return g_block(i, j * s + l); }
    KRYLITH_FUNCTION Number<T>& u(Index i, int l, Index j) const { return u_block(i, j * s + l); }
    /// The sum of c_l times vector l of the block, for first <= l < end.
    KRYLITH_FUNCTION Wide<T> combination(const Elements<T>& block, Index i, Index j, int first,
                                         int end) const {
        Wide<T> sum = 0;
        for (int l = first; l < end; ++l) sum += recurrences[j].c[l] * widen(block(i, j * s + l));
        return sum;
    }
    /// Row i's terms of P^H y and of <y, y>.
    KRYLITH_FUNCTION Sum project(Index i, Number<T> y) const {
        const std::uint64_t bytes = scramble(first_row + i + seed);
        Sum sum;
        for (int l = 0; l < max_shadows; ++l)
            sum[l] = widen(y) * (static_cast<int>(bytes >> 8 * l & 255) - 127.5);
        sum[max_shadows] = magnitude_squared(y);
        return sum;
    }
    /// Takes f, and solves mu(k:, k:) c = f(k:) for step k.
    KRYLITH_FUNCTION void prepare_step(Index j, int next, const Sum& f) const {
        Recurrence<T>& recurrence = recurrences[j];
        recurrence.k = next;
        for (int l = 0; l < max_shadows; ++l) recurrence.f[l] = f[l];
        for (int row = next; row < s; ++row) {
            Wide<T> c = recurrence.f[row];
            for (int l = next; l < row; ++l) c -= recurrence.mu[row][l] * recurrence.c[l];
            recurrence.c[row] = c / recurrence.mu[row][row];
        }
    }
};

/// r /= scale, G = U = 0, mu = I
template <class T>
struct Start : Vectors<T> {
    KRYLITH_FUNCTION bool begin(Index j) {
        this->seed = this->columns[j].iterations() << 40;
        return this->columns[j].iterating();
    }
    KRYLITH_FUNCTION auto operator()(Index i, Index j) const {
        for (int l = 0; l < this->s; ++l) this->g(i, l, j) = this->u(i, l, j) = 0;
        return this->project(i, this->r(i, j) = times(this->r(i, j), 1 / this->columns[j].scale()));
    }
    KRYLITH_FUNCTION void finish(Index j, const typename Vectors<T>::Sum& f) const {
        Recurrence<T>& recurrence = this->recurrences[j];
        recurrence.seed = this->seed;
        recurrence.omega = 1;
        for (int row = 0; row < this->s; ++row) {
            for (int l = 0; l <= row; ++l) recurrence.mu[row][l] = l == row ? 1 : 0;
        }
        this->prepare_step(j, 0, f);
    }
};

/// v = r - G c, z = omega M v + U c; in step s, z = M r. Either half, or both where M is diagonal.
template <class T>
struct Search : Vectors<T> {
    bool makes_v, makes_z;

    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        const int k = this->k, s = this->s;
        Number<T> y =
            makes_v ? Number<T>(widen(this->r(i, j)) - this->combination(this->g_block, i, j, k, s))
                    : this->mv(i, j);
        if (makes_z) y = this->diagonal(i, y);
        if (makes_z && k < s) {
            y = Number<T>(this->recurrences[j].omega * widen(y) +
                          this->combination(this->u_block, i, j, k, s));
        }
        this->z(i, j) = y;
    }
};

/// P^H t, from which follow the c that make t - G c orthogonal to the first k shadows, and beta.
/// In step s, omega = <t, r> / <t, t>, enlarged where t and r are nearly orthogonal.
template <class T>
struct Project : Vectors<T> {
    KRYLITH_FUNCTION auto operator()(Index i, Index j) const {
        auto sum = this->project(i, this->t(i, j));
        if (this->k == this->s) {
            sum[0] = inner(this->t(i, j), this->r(i, j));
            sum[1] = magnitude_squared(this->r(i, j));
        }
        return sum;
    }
    KRYLITH_FUNCTION void finish(Index j, const typename Vectors<T>::Sum& sum) const {
        Recurrence<T>& recurrence = this->recurrences[j];
        const int k = this->k;
        if (k == this->s) {
            constexpr double least_cosine = 0.7;
            const double t_norm = std::sqrt(real(sum[max_shadows])),
                         r_norm = std::sqrt(real(sum[1]));
            const Wide<T> cosine = sum[0] / t_norm / r_norm;
            const double size = magnitude(cosine);
            const Wide<T> direction = size == 0 ? Wide<T>(1) : cosine / size;
            recurrence.step = recurrence.omega =
                direction * (std::fmax(size, least_cosine) * r_norm / t_norm);
        } else {
            for (int row = 0; row < max_shadows; ++row) recurrence.c[row] = sum[row];
            for (int row = 0; row < this->s; ++row) {
                Wide<T> rest = recurrence.c[row];
                for (int l = 0; l < row && l < k; ++l)
                    rest -= recurrence.mu[row][l] * recurrence.c[l];
                if (row < k) recurrence.c[row] = rest / recurrence.mu[row][row];
                if (row >= k) recurrence.mu[row][k] = rest;
            }
            recurrence.step = recurrence.f[k] / recurrence.mu[k][k];
        }
        if (!is_finite(sum[0])) this->columns[j].end_cycle(Status::non_finite);
        if (!is_finite(recurrence.step)) this->columns[j].end_cycle(Status::breakdown);
    }
};

/// g_k = t - G c, u_k = z - U c, r -= beta g_k, x += beta u_k; in step s, along t and z by omega.
template <class T>
struct Step : Vectors<T> {
    KRYLITH_FUNCTION auto operator()(Index i, Index j) const {
        const int k = this->k, earlier = k < this->s ? k : 0;
        const Wide<T> step = this->recurrences[j].step;
        const auto g =
            Number<T>(widen(this->t(i, j)) - this->combination(this->g_block, i, j, 0, earlier));
        const auto u =
            Number<T>(widen(this->z(i, j)) - this->combination(this->u_block, i, j, 0, earlier));
        const Number<T> r = this->r(i, j) - times(g, step);
        this->x(i, j) += times(u, step * this->columns[j].scale());
        if (k < this->s) {
            this->g(i, k, j) = g;
            this->u(i, k, j) = u;
        }
        return this->project(i, this->r(i, j) = r);
    }
    KRYLITH_FUNCTION void finish(Index j, const typename Vectors<T>::Sum& f) const {
        this->columns[j].count_iteration(std::sqrt(real(f[max_shadows])));
        this->prepare_step(j, this->k == this->s ? 0 : this->k + 1, f);
    }
};

template <Scalar T>
class IdrMethod final : public Method<T> {
public:
    explicit IdrMethod(const System<T>& system)
        : s_(static_cast<int>(
              std::clamp<Index>(system.space.global_rows(), 1, system.options.shadow_vectors))),
          z_(system.make_vectors()),
          t_(system.make_vectors()),
          g_(system.make_vectors(s_)),
          u_(system.make_vectors(s_)),
          recurrences_(system.device(), system.count) {
        recurrences_.clear();
    }

    void cycle(const System<T>& system, const View<T>& x) override {
        const auto& M = system.preconditioner;
        // M v is used up before A z takes its place in t.
        const Vectors<T> vectors{system.columns,
                                 recurrences_.data(),
                                 s_,
                                 system.diagonal,
                                 system.r,
                                 z_,
                                 t_,
                                 t_,
                                 x,
                                 g_,
                                 u_,
                                 system.space.first_row()};
        const auto iteration = [&] {
            for_each(system.space, system.count, Search<T>{vectors, true, !M});
            if (M) {
                M->apply(z_, t_);
                for_each(system.space, system.count, Search<T>{vectors, false, true});
            }
            system.A.apply(z_, t_);
            reduce(system.space, system.count, Project<T>{vectors});
            reduce(system.space, system.count, Step<T>{vectors});
        };
        reduce(system.space, system.count, Start<T>{vectors});
        system.iterate(iteration);
    }

private:
    int s_;
    MultiVector<T> z_, t_, g_, u_;
    Array<Recurrence<T>> recurrences_;
};

}  // namespace
}  // namespace detail::idr

template <Scalar T>
std::unique_ptr<kernels::Method<T>> Idr<T>::make(const kernels::System<T>& system) {
    return std::make_unique<detail::idr::IdrMethod<T>>(system);
}

KRYLITH_INSTANTIATE_CLASS(Idr);

}  // namespace krylith
