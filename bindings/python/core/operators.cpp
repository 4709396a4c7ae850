#include "bindings/python/core/operators.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>

namespace krylith::python {
namespace {

/// `function` takes a copy of one column and whether the adjoint is wanted, and returns that
/// column's product.
template <Scalar T>
void multiply_in_python(const DevicePointer& device, nb::handle function, bool on_gpu, bool adjoint,
                        const View<const T>& x, const View<T>& y) {
    const Fresh<T> column = fresh_copy(device, on_gpu, x);
    std::optional<Layout> image;
    Turn::in_python([&] {
        const auto result = std::make_shared<Input>(
            nb::cast<Input>(call(function, nb::make_tuple(column.exported(1), adjoint))));
        Turn::keep(result);
        image.emplace(*device, *result);
    });
    const View<const T> view = image.value().view<const T>(*device);
    detail::require_shape("the callable", "its result", view.footprint(), y.rows(), 1);
    transfer(view, y);
    device->device.synchronize();
}

AnyOperator from_function(const DevicePointer& device, int scalar, Index rows, Index cols,
                          const nb::object& function, bool on_gpu) {
    // Copies of a shared pointer do not need the GIL.
    const auto shared = std::make_shared<nb::object>(function);
    const Turn turn(device->lock);
    return {device,
            with_scalar(scalar,
                        [&]<Scalar T>() -> AnyOf<Held> {
                            const auto product = [&](bool adjoint) {
                                return [=](const View<const T>& x, const View<T>& y) {
                                    for (Index j = 0; j < x.cols(); ++j)
                                        multiply_in_python(device, *shared, on_gpu, adjoint,
                                                           x.column(j), y.column(j));
                                };
                            };
                            return Held<T>(
                                make_operator<T>(device->device, rows, cols, product(false),
                                                 {.adjoint = product(true)}),
                                "a callable");
                        }),
            {std::make_shared<Lock>()}};
}

AnyOperator from_sparse(const DevicePointer& device, const std::string& form, Index rows,
                        Index cols, const Input& first, const Input& second, const Input& values,
                        int block_size, const std::string& format) {
    using enum SparseIndices::Form;
    const Layout data(*device, values), outer(*device, first), inner(*device, second);
    if (outer.on_gpu != data.on_gpu || inner.on_gpu != data.on_gpu)
        detail::refuse("the arrays of the sparse matrix lie on different devices");
    const SparseIndices indices{form == "csr"   ? csr
                                : form == "csc" ? csc
                                : form == "bsr" ? bsr
                                                : coo,
                                rows,
                                cols,
                                outer.indices(),
                                inner.indices(),
                                0,
                                data.memory(),
                                block_size};
    const Turn turn(device->lock);
    return {device, with_scalar(data.scalar(), [&]<Scalar T>() -> AnyOf<Held> {
                return Held<T>::sparse(device->device, indices, data.values<T>(*device),
                                       format_named(format));
            })};
}

AnyOperator from_dense(const DevicePointer& device, const Input& elements) {
    const Layout given(*device, elements);
    const Turn turn(device->lock);
    return {device, with_scalar(given.scalar(), [&]<Scalar T>() -> AnyOf<Held> {
                const DenseMatrix<T> dense(device->device, given.rows, given.cols);
                transfer(given.view<const T>(*device), dense.writable_view());
                return Held<T>(dense);
            })};
}

/// x without its part in the span of the orthonormal columns of `basis`.
template <Scalar T>
MultiVector<T> without(const Operator<T>& basis, const View<const T>& x) {
    MultiVector<T> rest = clone(x), parts(basis.domain(), x.cols());
    for (int pass = 0; pass < 2; ++pass) {
        basis.apply(rest, parts, Op::adjoint);
        basis.apply(-1, parts, 1, rest);
    }
    // What rounding leaves of a column in that span may lie in it too.
    const std::vector<Real<T>> before = norm(x), after = norm(rest);
    for (Index j = 0; j < x.cols(); ++j) {
        if (after[j] < 8 * std::numeric_limits<Real<T>>::epsilon() * before[j])
            fill(rest.column(j), 0);
    }
    return rest;
}

/// Returns a report and whether it failed, for each solver in the operator. With a `basis`, x first
/// loses its part along that.
nb::list multiply(const AnyOperator& self, const Input& x, const Output& y, char op,
                  const AnyOperator* basis) {
    std::vector<detail::WholeProduct> solves;
    const SharedDevice& device = *self.device;
    self.use([&]<Scalar T>(const Held<T>& A) {
        Operand<const T> in(device, {device, x});
        Operand<T> out(device, {device, y}, false);
        std::optional<detail::ProductScope> scope;
        if (!detail::ProductScope::is_inside_solve()) scope.emplace(&solves);
        if (basis == nullptr) {
            A.op().apply(in.view(), out.view(), op_of(op));
        } else {
            A.op().apply(without(basis->as<T>().op(), in.view()), out.view(), op_of(op));
        }
        out.write_back();
    });
    nb::list reports;
    for (const auto& [report, has_failed] : solves)
        reports.append(nb::make_tuple(to_python(report), has_failed));
    return reports;
}

template <class Combine>
AnyOperator combined(const AnyOperator& A, const AnyOperator& B, Combine combine) {
    AnyOperator both = A.derive([&]<Scalar T>(const Held<T>& own) {
        return Held<T>(combine(own.op(), B.as<T>().op()), "a sum or a product");
    });
    both.gates.insert(B.gates.begin(), B.gates.end());
    return both;
}

void set_values(const AnyOperator& self, const Input& values) {
    const Layout given(*self.device, values);
    self.use([&]<Scalar T>(const Held<T>& A) {
        if (values.ndim() == 1)
            return A.matrix().set_values(given.values<T>(*self.device), given.memory());
        const View<const T> elements = given.view<const T>(*self.device);
        detail::require_shape("set_values", "values", elements.footprint(), A.op().rows(),
                              A.op().cols());
        transfer(elements, A.dense().writable_view());
    });
}

nb::tuple to_csr(const AnyOperator& self) {
    return std::visit(
        [](auto csr) {
            return nb::make_tuple(to_numpy(std::move(csr.values)),
                                  to_numpy(std::move(csr.col_indices)),
                                  to_numpy(std::move(csr.row_offsets)));
        },
        self.use([](const auto& A) -> AnyOf<HostCsr> { return A.matrix().to_host(); }));
}

Exported zeros(const DevicePointer& device, int scalar, Index rows, Index cols, std::size_t ndim) {
    return with_scalar(scalar, [&]<Scalar T>() {
        const auto make = [&] {
            const Turn turn(device->lock);
            return Fresh<T>(device, true, rows, cols);
        };
        return make().exported(ndim);
    });
}

double first_element(const DevicePointer& device, const Input& array) {
    const Layout given(*device, array);
    const Turn turn(device->lock);
    float value = 0;
    download(given.view<const float>(*device).block(0, 0, 1, 1), &value, 1);
    return value;
}

}  // namespace

void define_operators(nb::module_& module) {
    using Self = const AnyOperator&;
    module.def("zeros", zeros);
    module.def("first_element", first_element);
    module.def("from_function", from_function);
    module.def("from_sparse", from_sparse);
    module.def("from_dense", from_dense);
    nb::class_<AnyOperator>(module, "Operator")
        .def("traits",
             [](Self self) {
                 return std::visit(
                     [&](const auto& A) {
                         return std::tuple(A.op().rows(), A.op().cols(), self.held.index());
                     },
                     self.held);
             })
        .def("describe", on_held([](const auto& A) { return A.describe(); }))
        .def("levels", on_held([](const auto& A) { return detail::Tree::levels(A.op()); }))
        .def("warnings", on_held([](const auto& A) { return detail::Tree::warnings(A.op()); }))
        .def("multiply", multiply, nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
        .def("refresh", on_held([](const auto& A) { A.op().refresh(); }))
        .def("flipped",
             [](Self self, char op) {
                 return self.derive([&]<Scalar T>(const Held<T>& A) {
                     return Held<T>(detail::flipped(A.op(), op_of(op)), "a transpose");
                 });
             })
        .def("plus", [](Self self, Self other) { return combined(self, other, std::plus()); })
        .def("after",
             [](Self self, Self other) { return combined(self, other, std::multiplies()); })
        .def("times",
             [](Self self, std::complex<double> factor) {
                 return self.derive([&]<Scalar T>(const Held<T>& A) {
                     return Held<T>(as_scalar<T>("the factor", factor) * A.op(), "a multiple");
                 });
             })
        .def("shifted",
             [](Self self, double shift) {
                 return self.derive([&]<Scalar T>(const Held<T>& A) {
                     return Held<T>(shifted(A.op(), static_cast<Real<T>>(shift)),
                                    "a shifted operator");
                 });
             })
        .def("converted",
             [](Self self, const std::string& format, char op) {
                 return self.derive([&]<Scalar T>(const Held<T>& A) {
                     const Matrix<T>& own = A.matrix();
                     return Held<T>::converted(op == 'N'   ? own
                                               : op == 'T' ? own.transpose()
                                                           : own.adjoint(),
                                               format_named(format));
                 });
             })
        .def("block_size", on_held([](const auto& A) { return A.matrix().block_size(); }))
        .def("entries", on_held([](const auto& A) { return A.matrix().entries(); }))
        .def("format", on_held([](const auto& A) { return to_string(A.matrix().format()); }))
        .def("diagonal",
             [](Self self, const Output& diagonal) {
                 self.use([&]<Scalar T>(const Held<T>& A) {
                     transfer<T>(A.matrix().diagonal(),
                                 Layout(*self.device, diagonal).view<T>(*self.device));
                 });
             })
        .def("set_values", set_values)
        .def("has_other_order",
             on_held([](const auto& A) { return detail::has_other_order(A.matrix()); }))
        .def("assign",
             [](Self self, Self source) {
                 self.use([&]<Scalar T>(const Held<T>& A) {
                     A.matrix().set_values(source.as<T>().matrix());
                 });
             })
        .def("to_csr", to_csr);
}

}  // namespace krylith::python
