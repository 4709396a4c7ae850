#include "solvers/spread/relocation.hpp"

#include <numeric>

#include "device/build.hpp"

namespace krylith::detail {
namespace {

Relocation in_their_order(const Space& from, const Space& to, std::string name) {
    std::vector<Index> rows(to.rows());
    std::iota(rows.begin(), rows.end(), to.first_row());
    return {from, std::move(rows), std::move(name)};
}

template <Scalar T>
class OnMovedRows final : public Composite<T> {
public:
    OnMovedRows(const std::string& name, std::string warning, const Operator<T>& mover,
                const Operator<T>& inner)
        : Composite<T>(name, mover.domain(), mover.domain()),
          warning_(std::move(warning)),
          mover_(mover),
          inner_(this->part("inner", inner)),
          moved_(this->scratch(mover.range(), 2)) {}

    std::vector<std::string> warnings() const override {
        return warning_.empty() ? std::vector<std::string>() : std::vector{warning_};
    }

private:
    void run(Op op, const View<const T>& x, const View<T>& y) {
        const View<T> there = moved_.get(x.cols()), result = moved_.get(x.cols(), 1);
        mover_.apply(x, there);
        inner_.apply(there, result, op);
        mover_.apply(result, y, Op::adjoint);
    }
    void multiply(const View<const T>& x, const View<T>& y) override { run(Op::none, x, y); }
    void multiply_adjoint(const View<const T>& x, const View<T>& y) override {
        run(Op::adjoint, x, y);
    }
    void prepare_own(Op /*op*/, Index columns) override {
        for (const Op op : {Op::none, Op::adjoint}) mover_.prepare(op, columns);
    }
    bool replayable() const override { return false; }
    std::size_t own_bytes() const override { return mover_.stored_bytes(); }

    std::string warning_;
    Operator<T> mover_, inner_;
    Scratch<T>& moved_;
};

}  // namespace

Relocation Relocation::gathering(const Space& from) {
    const auto start = [&](int rank) { return rank == 0 ? 0 : from.global_rows(); };
    return in_their_order(from, space_with_starts(from, start), "gathered on rank 0");
}

std::optional<Relocation> Relocation::to_whole_nodes(const Space& from, int node_size) {
    const Space to = space_with_starts(
        from, [&](int rank) { return start_of(from, rank) / node_size * node_size; });
    if (same_rows(from, to)) return std::nullopt;
    return in_their_order(from, to, "with each node on one rank");
}

template <Scalar T>
Relocated<T>::Relocated(const Relocation& relocation)
    : mover_(RowMatrix<T>::make(SpreadCsr<T>::picking(relocation.from, relocation.rows))),
      name_(relocation.name),
      warning_(relocation.warning) {}

template <Scalar T>
RowMatrix<T> Relocated<T>::matrix(const RowMatrix<T>& A) const {
    return RowMatrix<T>::derive(
        {A},
        [mover = mover_, A] {
            const SpreadCsr<T> moves = mover.csr(), rows = SpreadCsr<T>::product(moves, A.csr());
            return SpreadCsr<T>::product(rows, moves.adjoint());
        },
        Format::automatic);
}

template <Scalar T>
Operator<T> Relocated<T>::around(const Operator<T>& inner) const {
    return Operator<T>(std::make_shared<OnMovedRows<T>>(name_, warning_, mover_, inner));
}

template <Scalar T>
MultiVector<T> Relocated<T>::vectors(const Relocation& relocation, const View<const T>& old) {
    const Relocated moved(relocation);
    MultiVector<T> result(moved.mover_.range(), old.cols());
    moved.mover_.apply(old, result);
    return result;
}

KRYLITH_INSTANTIATE_CLASS(Relocated);

}  // namespace krylith::detail
