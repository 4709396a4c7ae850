// Each coarsener's course down a hierarchy: when it ends, and how much fill it allows.

#include "solvers/multigrid/affinity.hpp"
#include "solvers/multigrid/classical.hpp"
#include "solvers/multigrid/coarsener.hpp"
#include "solvers/multigrid/diagonal_scalings.hpp"
#include "solvers/multigrid/prolongator.hpp"
#include "solvers/precond/entries.hpp"

namespace krylith::detail {
namespace {

bool shrinks(Index coarse_rows, Index rows) {
    return coarse_rows > 0 && 10 * coarse_rows <= 8 * rows;
}

/// Keeps the entries of all levels within a multiple of the first one's.
class FillBudget {
public:
    explicit FillBudget(double complexity) : complexity_(complexity) {}

    /// Counts a level, and gives the limit for the next. `widening` is how many times as many
    /// unknowns a coarse node has: the user asked for that fill.
    FillLimit spend(Index entries, double widening) {
        const auto own = static_cast<double>(entries);
        if (!left_) left_ = complexity_ * own * widening;
        *left_ -= own;
        // On a mesh A P has up to twice A's entries. On a graph without locality it has many times
        // as many. A quarter of the budget is kept for the levels further down.
        return {static_cast<Index>(4 * widening * own), static_cast<Index>(0.75 * *left_)};
    }

private:
    double complexity_;
    std::optional<double> left_;
};

template <Scalar T>
class ByAggregation final : public Coarsener<T> {
public:
    ByAggregation(int unknowns, double strength, MultiVector<T> near_null, bool smooths,
                  bool may_hide_fields = false)
        : unknowns_(unknowns),
          strength_(strength),
          near_null_(std::move(near_null)),
          smooths_(smooths) {
        if (!may_hide_fields) by_affinity_ = false;
    }

    std::optional<CsrTransfer<T>> coarsen(const LevelEntries<T>& level) override {
        Prolongator<T> prolongator(level, unknowns_, strength_, by_affinity_, near_null_);
        by_affinity_ = prolongator.is_by_affinity();
        if (!shrinks(prolongator.coarse_rows(), level.A.range().global_rows())) {
            near_null_ = MultiVector<T>(level.A.device(), 0, 0);
            return {};
        }
        const auto vectors = static_cast<int>(near_null_.cols());
        const FillLimit limit =
            budget_.spend(level.A.entries(), std::max(1.0, 1.0 * vectors / unknowns_));
        unknowns_ = vectors;
        prolongators_.push_back(std::move(prolongator));
        if (!smooths_) return thin_out(level);
        ++smoothed_levels_;
        // An anisotropy that crosses the lines of the mesh gives entries of both signs. One step
        // cannot turn the aggregates' vectors into its direction.
        if (prolongators_.size() == 1)
            repeats_ = level.hermitian && !*by_affinity_ && has_weak_ties_on_regular_mesh() &&
                       level.A.properties().rows.radius > 1.1;
        CsrTransfer<T> transfer = prolongators_.back().smoothed(level, repeats_);
        repeats_ = repeats_ && prolongators_[0].is_smoothed_twice();
        transfer.limit = limit;
        return transfer;
    }
    /// The levels below such a one would fill up too, so they are left unsmoothed as well.
    std::optional<CsrTransfer<T>> thin_out(const LevelEntries<T>& level) override {
        if (std::exchange(smooths_, false)) --smoothed_levels_;
        return refresh(prolongators_.size() - 1, level);
    }

    bool keeps_patterns() const override { return true; }
    std::optional<CsrTransfer<T>> refresh(std::size_t depth,
                                          const LevelEntries<T>& level) override {
        if (depth >= prolongators_.size()) return {};
        Prolongator<T>& prolongator = prolongators_[depth];
        return depth < smoothed_levels_ ? prolongator.smoothed(level, repeats_)
                                        : prolongator.tentative();
    }

    /// Weak connections come from jumps and anisotropy. On an irregular mesh they come from its
    /// worst elements, and then it is the finest level that sets the iterations.
    bool loses_with_depth() const override { return has_weak_ties_on_regular_mesh(); }
    bool falls_short() const override { return true; }
    std::string name() const override {
        const char* kind = by_affinity_.value_or(false) ? "aggregation by affinity" : "aggregation";
        return smooths_ ? text(repeats_ ? "twice " : "", "smoothed ", kind)
               : smoothed_levels_ == 0
                   ? text("unsmoothed ", kind)
                   : text(kind, ", smoothed down to level ", smoothed_levels_, ",");
    }
    std::size_t bytes() const override {
        std::size_t sum = 0;
        for (const Prolongator<T>& prolongator : prolongators_) sum += prolongator.bytes();
        return sum;
    }

private:
    bool has_weak_ties_on_regular_mesh() const {
        return !prolongators_.empty() && prolongators_[0].has_weak_ties() &&
               prolongators_[0].is_regular();
    }

    /// These two are of the last level so far.
    int unknowns_;
    double strength_;
    MultiVector<T> near_null_;
    bool smooths_;
    /// The finest level decides these two for all.
    bool repeats_ = false;
    std::optional<bool> by_affinity_;
    std::size_t smoothed_levels_ = 0;
    FillBudget budget_{3};
    std::vector<Prolongator<T>> prolongators_;
};

/// Aggregates and transfers come from the couplings within each field, which have no units (Clees,
/// "AMG strategies for PDE systems with applications in industrial semiconductor simulation",
/// 2005).
template <Scalar T>
class ByFields final : public Coarsener<T> {
public:
    ByFields(const Device& device, int fields, double strength, bool smooths)
        : fields_(fields),
          plain_(fields, strength, MultiVector<T>(device, 0, 0), smooths),
          smooths_(smooths) {}

    std::optional<CsrTransfer<T>> coarsen(const LevelEntries<T>& level) override {
        return plain_.coarsen(uncoupled(level));
    }
    std::optional<CsrTransfer<T>> thin_out(const LevelEntries<T>& level) override {
        return plain_.thin_out(level);
    }
    bool keeps_patterns() const override { return true; }
    std::optional<CsrTransfer<T>> refresh(std::size_t depth,
                                          const LevelEntries<T>& level) override {
        return plain_.refresh(depth, uncoupled(level));
    }
    bool loses_with_depth() const override { return !smooths_; }
    std::string name() const override { return "field by field, " + plain_.name(); }
    std::size_t bytes() const override { return plain_.bytes(); }

private:
    LevelEntries<T> uncoupled(const LevelEntries<T>& level) const {
        DistributedCsr<T> csr = level.csr.clone();
        Entries<T>::uncouple_fields(csr, fields_);
        ScalingHistory none(level.A.device());
        MultiVector<T> scaling = RowSurvey<T>(csr, level.diagonal, false, none).scaling(none);
        return {level.A,         std::move(csr),     clone(level.diagonal), std::move(scaling),
                level.hermitian, level.coarsest_rows};
    }

    int fields_;
    ByAggregation<T> plain_;
    bool smooths_;
};

template <Scalar T>
class ByCoarsePoints final : public Coarsener<T> {
public:
    ByCoarsePoints(const Device& device, double strength)
        : strength_(strength), plain_(1, strength, MultiVector<T>(device, 0, 0), false) {}

    std::optional<CsrTransfer<T>> coarsen(const LevelEntries<T>& level) override {
        if (is_full_) return plain_.coarsen(level);
        CsrTransfer<T> transfer = Classical<T>::transfer(level, strength_);
        if (!shrinks(transfer.P.known_columns.space().global_rows(), level.A.range().global_rows()))
            return {};
        transfer.limit = budget_.spend(level.A.entries(), 1);
        return transfer;
    }
    std::optional<CsrTransfer<T>> thin_out(const LevelEntries<T>& level) override {
        is_full_ = true;
        return coarsen(level);
    }

    std::string name() const override {
        return is_full_ ? "classical coarsening, then unsmoothed aggregation,"
                        : "classical coarsening";
    }
    std::size_t bytes() const override { return plain_.bytes(); }

private:
    double strength_;
    FillBudget budget_{7};
    bool is_full_ = false;
    ByAggregation<T> plain_;
};

template <Scalar T>
class ByUser final : public Coarsener<T> {
public:
    explicit ByUser(typename AmgOptions<T>::TransferFunction transfer)
        : transfer_(std::move(transfer)) {}

    std::optional<CsrTransfer<T>> coarsen(const LevelEntries<T>& level) override {
        const std::optional<AmgTransfer<T>> given = transfer_(level.A.block(), depth_);
        if (!given) return {};
        const Index rows = level.A.rows(), coarse = given->P.cols();
        require_device("amg", "P", given->P.device(), level.A.device());
        if (given->P.rows() != rows || coarse < 1 || coarse >= rows)
            refuse("amg: P of level ", depth_, " is ", given->P.rows(), " x ", coarse,
                   "; expected ", rows, " rows, and fewer columns");
        CsrTransfer<T> transfer{SystemMatrix<T>(given->P).csr()};
        if (const auto& R = given->R) {
            require_device("amg", "R", R->device(), level.A.device());
            if (R->rows() != coarse || R->cols() != rows)
                refuse("amg: R of level ", depth_, " is ", R->rows(), " x ", R->cols(),
                       "; expected ", coarse, " x ", rows);
            transfer.Q = SystemMatrix<T>(*R).csr().adjoint();
        }
        ++depth_;
        return transfer;
    }
    std::string name() const override { return "given transfers"; }

private:
    typename AmgOptions<T>::TransferFunction transfer_;
    int depth_ = 0;
};

}  // namespace

template <Scalar T>
auto Coarseners<T>::aggregation(int unknowns_per_node, double strength, MultiVector<T> near_null,
                                bool may_hide_fields) -> Pointer {
    return std::make_unique<ByAggregation<T>>(unknowns_per_node, strength, std::move(near_null),
                                              true, may_hide_fields);
}

template <Scalar T>
auto Coarseners<T>::by_fields(const Device& device, int unknowns_per_node, double strength,
                              bool smooths) -> Pointer {
    return std::make_unique<ByFields<T>>(device, unknowns_per_node, strength, smooths);
}

template <Scalar T>
auto Coarseners<T>::classical(const Device& device, double strength) -> Pointer {
    return std::make_unique<ByCoarsePoints<T>>(device, strength);
}

template <Scalar T>
auto Coarseners<T>::given(typename AmgOptions<T>::TransferFunction transfer) -> Pointer {
    return std::make_unique<ByUser<T>>(std::move(transfer));
}

KRYLITH_INSTANTIATE_CLASS(Coarseners);

}  // namespace krylith::detail
