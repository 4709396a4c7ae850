#include "formats/analysis/nodes.hpp"
#include "solvers/config/building.hpp"
#include "solvers/fields/builders.hpp"
#include "solvers/precond/coverage.hpp"
#include "solvers/transform/transformed.hpp"

namespace krylith::detail {

template <Scalar T>
Operator<T> build_interleaved(const BuildContext<T>& at) {
    const SystemMatrix<T> A = at.matrix();
    int fields = at.template options<InterleaveOptions>().unknowns_per_node;
    if (fields == 0) {
        const Nodes found = NodeFinder<T>::of(A);
        fields = found.by_field ? found.size : 1;
    }
    if (A.rows() % fields != 0 || A.rows() >= INT32_MAX)
        refuse("interleave: the matrix has ", A.rows(), " rows; expected a multiple of the ",
               fields, " fields, under 2^31");
    const Index nodes = A.rows() / fields;
    // Vectors like x are moved with the matrix. These two inputs are not such vectors.
    Inputs inputs = at.inputs();
    if (const auto points = coordinates_input(inputs, A.range());
        points && points->rows() == A.rows())
        inputs.set("coordinates", points->view().block(0, 0, nodes, points->cols()));
    if (const auto labels = field_labels<T>(A, inputs)) {
        std::vector<Index> moved(labels->size());
        for (Index i = 0; i < A.rows(); ++i) moved[i] = (*labels)[i % fields * nodes + i / fields];
        inputs.set("fields", moved);
    }
    const auto coverage = std::make_shared<Coverage>();
    Operator<T> whole =
        transformed<T>(A, inputs, {.fields = fields},
                       [coverage, inner = with_node_size(at.config().child("inner"), fields)](
                           const SystemMatrix<T>& own, const Inputs& given) {
                           Operator<T> built = build_operator<T>(own, inner, given);
                           *coverage = coverage_of<T>(built, own);
                           return built;
                       });
    note_coverage<T>(whole, A, *coverage);
    return whole;
}

#define KRYLITH_INSTANTIATE(T) template Operator<T> build_interleaved(const BuildContext<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
