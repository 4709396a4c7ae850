// Rows that belong to no node, such as a reservoir's wells, can be grouped like those that do, once
// rows of the identity have filled up the first group and the last.

#include "formats/analysis/nodes.hpp"
#include "formats/sparse/row_teams.hpp"
#include "solvers/config/building.hpp"
#include "solvers/fields/builders.hpp"
#include "solvers/transform/inputs.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

template <class T>
struct PadRow : RowTeams<T> {
    CsrView<T> padded;
    Index before;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index i = this->row(thread);
        this->visit_entries(thread, [&](Index k, Index j) {
            padded.columns.set(k + before, j + before);
            padded.values[k + before] = this->A.values[k];
        });
        if (this->leads(thread)) padded.offsets.set(i + before, this->A.offsets[i] + before);
    }
};

/// One thread for each added row, and one for the end.
template <class T>
struct AddUnitRow {
    CsrView<T> padded;
    Index before, rows, entries;

    KRYLITH_FUNCTION void operator()(Index k) const {
        const Index row = k < before ? k : k + rows, place = k < before ? k : k + entries;
        padded.offsets.set(row, place);
        if (row == padded.rows) return;
        padded.columns.set(place, row);
        padded.values[place] = 1;
    }
};

template <Scalar T>
Csr<T> with_unit_rows(const Csr<T>& A, Index before, Index added) {
    const Device& device = A.pattern->device();
    const Index rows = A.pattern->rows, entries = A.pattern->entries();
    Csr<T> padded =
        Csr<T>::on(Pattern::allocate(device, rows + added, rows + added, entries + added));
    const PadRow<T> pass{RowTeams<T>::of(A, RowWork::writing), CsrView<T>(padded), before};
    for_each(device, pass.threads(), pass);
    for_each(device, added + 1, AddUnitRow<T>{CsrView<T>(padded), before, rows, entries});
    return padded;
}

template <Scalar T>
class Padded final : public Composite<T> {
public:
    Padded(const Space& space, const Operator<T>& padded, const Operator<T>& inner, Index before)
        : Composite<T>("pad", space, space),
          inner_(inner),
          before_(before),
          work_(this->scratch(inner.range(), 2)) {
        this->part("A", padded);
        this->part("inner", inner);
    }

private:
    void run(Op op, const View<const T>& b, const View<T>& x) {
        const View<T> padded_b = work_.get(b.cols()), padded_x = work_.get(b.cols(), 1);
        fill(padded_b, 0);
        copy(b, padded_b.block(before_, 0, b.rows(), b.cols()));
        inner_.apply(padded_b, padded_x, op);
        copy(padded_x.block(before_, 0, b.rows(), b.cols()), x);
    }
    void multiply(const View<const T>& x, const View<T>& y) override { run(Op::none, x, y); }
    void multiply_adjoint(const View<const T>& x, const View<T>& y) override {
        run(Op::adjoint, x, y);
    }

    Operator<T> inner_;
    Index before_;
    Scratch<T>& work_;
};

/// Vectors with a row for each unknown get zeros in the added ones.
template <Scalar T>
Inputs padded_inputs(const Inputs& inputs, const Space& rows, Index before, Index added) {
    Inputs padded = inputs;
    const auto widen = [&](const std::string& name, const auto& given) {
        std::decay_t<decltype(given)> wider(rows.device(), rows.rows() + added, given.cols());
        copy(given, wider.view().block(before, 0, rows.rows(), given.cols()));
        padded.set(name, wider);
    };
    if (const auto vectors = directions_input<T>(inputs, "near_null_space", rows))
        widen("near_null_space", *vectors);
    if (const auto points = coordinates_input(inputs, rows);
        points && points->rows() == rows.rows())
        widen("coordinates", *points);
    return padded;
}

}  // namespace

template <Scalar T>
Operator<T> build_padded(const BuildContext<T>& at) {
    const SystemMatrix<T> A = at.matrix();
    const auto options = at.template options<PadOptions>();
    const Nodes found =
        options.unknowns_per_node > 0 ? Nodes{options.unknowns_per_node} : NodeFinder<T>::of(A);
    const Index size = found.by_field ? 1 : found.size,
                before = (size - options.first_row.value_or(found.first_row) % size) % size,
                added = (before + A.rows() + size - 1) / size * size - A.rows();
    const SystemMatrix<T> padded = SystemMatrix<T>::derive({A}, [=](bool /*plans*/) {
        return DistributedCsr<T>::serial(with_unit_rows<T>(A.csr(), before, added));
    });
    Inputs inputs = padded_inputs<T>(at.inputs(), A.range(), before, added);
    if (auto labels = field_labels<T>(A, inputs); labels && !labels->empty()) {
        labels->insert(labels->begin(), before, Index{labels->front()});
        labels->resize(A.rows() + added, Index{labels->back()});
        inputs.set("fields", *labels);
    }
    return Operator<T>(std::make_shared<Padded<T>>(
        A.range(), padded,
        build_operator<T>(padded, with_node_size(at.config().child("inner"), size), inputs),
        before));
}

#define KRYLITH_INSTANTIATE(T) template Operator<T> build_padded(const BuildContext<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
