#include "formats/sparse/derived.hpp"

#include "formats/sparse/row_teams.hpp"

namespace krylith {
namespace detail {

using namespace kernels;

namespace {

template <class T>
struct FillDiagonal {
    Elements<const T> values;
    CsrView<T> D;

    KRYLITH_FUNCTION void operator()(Index i) const {
        D.offsets.set(i, i);
        if (i == D.rows) return;
        D.columns.set(i, i);
        D.values[i] = values(i);
    }
};

template <class T>
struct InvertUnlessZero {
    Elements<T> values;

    KRYLITH_FUNCTION void operator()(Index i) const {
        if (!(values(i) == Number<T>(0))) values(i) = Number<T>(1) / values(i);
    }
};

struct NumberEntry {
    double* numbers;
    KRYLITH_FUNCTION void operator()(Index k) const { numbers[k] = static_cast<double>(k); }
};

struct TakePosition {
    const double* numbers;
    IndexPointer positions;
    KRYLITH_FUNCTION void operator()(Index k) const {
        positions.set(k, static_cast<Index>(numbers[k]));
    }
};

/// A matrix whose entries are some of another's own, in other places.
struct Gather {
    DistributedPattern shape;
    InputOrder order;

    /// Finds where each entry comes from, by moving the entries' positions in place of their
    /// values.
    static Gather plan(
        const DistributedPattern& A,
        const std::function<DistributedCsr<double>(const DistributedCsr<double>&)>& move) {
        const Device& device = A.pattern->device();
        const auto numbered = DistributedCsr<double>::ones_on(A);
        for_each(device, numbered.values.size(), NumberEntry{numbered.values.data()});
        const DistributedCsr<double> moved = move(numbered);
        IndexArray positions(device, moved.values.size(),
                             needs_wide_indices(numbered.values.size()));
        for_each(device, positions.size(), TakePosition{moved.values.data(), positions.pointer()});
        return {moved.shape(), {std::move(positions)}};
    }
};

/// Some rows, in columns that keep their order. It counts their entries until it has a target.
template <class T>
struct PickBlock : RowTeams<T> {
    const Index* rows;
    Index count;
    /// For each old column the new one plus 1, or 0.
    const Index* numbers;
    Index* lengths;
    CsrView<T> target;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const CsrView<T>& A = this->A;
        const Index i = this->team.row(thread);
        const int length = this->pick_entries(
            thread, i < count ? rows[i] : -1, [&](Index k) { return numbers[A.columns[k]] != 0; },
            [&](Index k, int rank) {
                if (lengths != nullptr) return;
                target.columns.set(target.offsets[i] + rank, numbers[A.columns[k]] - 1);
                target.values[target.offsets[i] + rank] = A.values[k];
            });
        if (lengths != nullptr && i < count && this->team.lane(thread) == 0) lengths[i] = length;
    }
};

struct NumberPicked {
    const Index* picked;
    Index* numbers;
    KRYLITH_FUNCTION void operator()(Index k) const { numbers[picked[k]] = k + 1; }
};

template <Scalar T>
Csr<T> block_of(const Csr<T>& A, const Array<Index>& rows, const Array<Index>& cols) {
    const Device& device = rows.device();
    Array<Index> numbers(device, A.pattern->cols), lengths(device, rows.size() + 1);
    numbers.clear();
    for_each(device, cols.size(), NumberPicked{cols.data(), numbers.data()});
    PickBlock<T> pass{RowTeams<T>::of(A, RowWork::writing),
                      rows.data(),
                      rows.size(),
                      numbers.data(),
                      lengths.data(),
                      CsrView<T>(A)};
    for_each(device, pass.team.threads(rows.size()), pass);
    Csr<T> block = Csr<T>::on(Pattern::from_lengths(cols.size(), std::move(lengths)));
    pass.lengths = nullptr;
    pass.target = CsrView<T>(block);
    for_each(device, pass.team.threads(rows.size()), pass);
    return block;
}

template <class T>
struct MultiplyRowByColumn : RowTeams<T> {
    CsrView<T> B;
    Numbering rows, columns_of_b;
    Elements<T> products;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index i = this->row(thread), column = columns_of_b.local(rows.global(i));
        Number<T> sum = 0;
        this->visit_entries(thread,
                            [&](Index k, Index j) { sum += this->A.values[k] * B.at(j, column); });
        sum = this->team.sum(sum);
        if (this->leads(thread) && rows.is_own(i)) products(i - rows.below) = sum;
    }
};

void require_distinct(const char* what, std::span<const Index> picked, Index order) {
    std::vector<bool> is_picked(static_cast<std::size_t>(order));
    for (const Index index : picked) {
        if (index < 0 || index >= order)
            refuse("submatrix: ", what, " holds ", index, "; expected 0 to ", order - 1);
        if (is_picked[index]) refuse("submatrix: ", what, " holds ", index, " twice");
        is_picked[index] = true;
    }
}

}  // namespace

template <Scalar T>
auto Derived<T>::submatrix(const Rows& A, std::span<const Index> rows, std::span<const Index> cols)
    -> Rows {
    if (!A.is_distributed() && std::ranges::is_sorted(cols)) {
        const auto lists = std::make_shared<const std::pair<Array<Index>, Array<Index>>>(
            Array<Index>(A.device(), rows), Array<Index>(A.device(), cols));
        return Rows::derive({A}, [=](bool /*plans*/) {
            return DistributedCsr<T>::serial(block_of<T>(A.csr(), lists->first, lists->second));
        });
    }
    using Entries = DistributedCsr<double>;
    const auto left = std::make_shared<const Entries>(Entries::picking(A.range(), rows));
    const auto right =
        std::make_shared<const Entries>(Entries::picking(A.domain(), cols).adjoint());
    const auto pick = [=](const Entries& all) {
        return Entries::product(Entries::product(*left, all), *right);
    };
    return Rows::derive({A}, [=, gather = std::shared_ptr<const Gather>()](bool plans) mutable {
        const DistributedCsr<T> all = A.csr();
        if (plans) gather = std::make_shared<const Gather>(Gather::plan(all.shape(), pick));
        const auto& [pattern, known_rows, known_columns] = gather->shape;
        return DistributedCsr<T>{
            {pattern, Ordering<T>::arrange(A.device(), gather->order, all.values.data())},
            known_rows,
            known_columns};
    });
}

template <Scalar T>
auto Derived<T>::product(const Rows& A, const Rows& B) -> Rows {
    return Rows::derive({A, B}, [=, lengths = std::make_shared<RowLengths>()](bool plans) {
        if (plans) lengths->reset();
        return DistributedCsr<T>::product(A.csr(), B.csr(), *lengths);
    });
}

template <Scalar T>
auto Derived<T>::sum(T alpha, const Rows& A, T beta, const Rows& B) -> Rows {
    return Rows::derive({A, B}, [=](bool /*plans*/) {
        return DistributedCsr<T>::sum(alpha, A.csr(), beta, B.csr());
    });
}

template <Scalar T>
auto Derived<T>::adjoint(const Rows& A) -> Rows {
    return Rows::derive({A}, [=](bool /*plans*/) { return A.csr().adjoint(); });
}

template <Scalar T>
auto Derived<T>::diagonal(const Rows& A, bool inverts) -> Rows {
    return Rows::derive({A}, [=](bool /*plans*/) {
        MultiVector<T> values = A.diagonal();
        if (inverts) for_each(A.device(), A.rows(), InvertUnlessZero<T>{values});
        return on_diagonal(A.range(), values);
    });
}

template <Scalar T>
auto Derived<T>::diagonal_of_product(const Rows& A, const Rows& B) -> Rows {
    return Rows::derive({A, B}, [=](bool /*plans*/) {
        const DistributedCsr<T> left = A.csr(), right = B.csr().over(left.known_columns);
        MultiVector<T> values(A.range());
        const MultiplyRowByColumn<T> pass{RowTeams<T>::of(left), CsrView<T>(right),
                                          left.known_rows.numbering(),
                                          right.known_columns.numbering(), values};
        for_each(A.device(), pass.threads(), pass);
        return on_diagonal(A.range(), values);
    });
}

template <Scalar T>
auto Derived<T>::with_rows(const Rows& A, std::span<const Index> rows) -> Rows {
    const DistributedCsr<T> picks = DistributedCsr<T>::picking(A.range(), rows);
    return product(Rows::make(DistributedCsr<T>::product(picks.adjoint(), picks)), A);
}

template <Scalar T>
Csr<T> Derived<T>::on_diagonal(const View<const T>& values) {
    const Index order = values.rows();
    Csr<T> D = Csr<T>::on(Pattern::allocate(values.device(), order, order, order));
    for_each(values.device(), order + 1, FillDiagonal<T>{values, CsrView<T>(D)});
    return D;
}

template <Scalar T>
Csr<T> Derived<T>::adjoint_of(const Csr<T>& A) {
    const Assembly assembly = transposed(*A.pattern);
    return {assembly.pattern,
            Ordering<T>::arrange(A.pattern->device(), assembly.order, A.values.data(), true)};
}

KRYLITH_INSTANTIATE_CLASS(Derived);

}  // namespace detail

template <class T>
Matrix<T> submatrix(const Matrix<T>& A, std::span<const Index> rows, std::span<const Index> cols) {
    using namespace detail;
    require_distinct("rows", rows, A.rows());
    require_distinct("cols", cols, A.cols());
    return Derived<T>::submatrix(A, rows, cols).block();
}

template <class T>
Matrix<T> derived::product(const Matrix<T>& A, const Matrix<T>& B) {
    using namespace detail;
    require_device("derived::product", "B", B.device(), A.device());
    if (A.cols() != B.rows())
        refuse("derived::product: B has ", B.rows(), " rows; expected ", A.cols());
    return Derived<T>::product(A, B).block();
}

template <class T>
Matrix<T> derived::sum(std::type_identity_t<T> alpha, const Matrix<T>& A,
                       std::type_identity_t<T> beta, const Matrix<T>& B) {
    using namespace detail;
    require_device("derived::sum", "B", B.device(), A.device());
    if (A.rows() != B.rows() || A.cols() != B.cols()) {
        refuse("derived::sum: B is ", B.rows(), " x ", B.cols(), "; expected ", A.rows(), " x ",
               A.cols());
    }
    return Derived<T>::sum(alpha, A, beta, B).block();
}

template <class T>
Matrix<T> derived::adjoint(const Matrix<T>& A) {
    return detail::Derived<T>::adjoint(A).block();
}

template <class T>
Matrix<T> derived::diagonal(const Matrix<T>& A) {
    using namespace detail;
    require_square("derived::diagonal", A.range(), A.domain());
    return Derived<T>::diagonal(A, false).block();
}

template <class T>
Matrix<T> derived::inverse_diagonal(const Matrix<T>& A) {
    using namespace detail;
    require_square("derived::inverse_diagonal", A.range(), A.domain());
    return Derived<T>::diagonal(A, true).block();
}

#define KRYLITH_INSTANTIATE(T)                                                    \
    template Matrix<T> submatrix(const Matrix<T>&, std::span<const Index>,        \
                                 std::span<const Index>);                         \
    template Matrix<T> derived::product(const Matrix<T>&, const Matrix<T>&);      \
    template Matrix<T> derived::sum<T>(T, const Matrix<T>&, T, const Matrix<T>&); \
    template Matrix<T> derived::adjoint(const Matrix<T>&);                        \
    template Matrix<T> derived::diagonal(const Matrix<T>&);                       \
    template Matrix<T> derived::inverse_diagonal(const Matrix<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith
