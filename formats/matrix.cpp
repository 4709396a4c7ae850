#include <krylith/matrix.hpp>

#include <algorithm>
#include <iomanip>

#include <krylith/sparse_algebra.hpp>

#include "formats/matrix_impl.hpp"
#include "formats/sparse/spgemm.hpp"
#include "formats/system_matrix.hpp"

namespace krylith {

using namespace detail;

template <Scalar T>
MatrixPointer<T> detail::make_in_format(Csr<T> csr, Format format) {
    switch (format) {
        case Format::dense:
            return make_dense(std::move(csr));
        case Format::ell:
            return make_ell(std::move(csr));
        case Format::csr:
            return make_csr(std::move(csr));
        case Format::automatic:
        case Format::tiles:
            return make_automatic(std::move(csr), format);
        case Format::sliced:
            return make_sliced(std::move(csr));
    }
    refuse("format is ", static_cast<int>(format), "; expected a member of Format");
}

/// On the host, slices take as long to make as 50 products. They gain only once the rows outgrow
/// the cache, or with floats, of which one instruction takes eight. Python's `solve` has the same
/// rule.
template <Scalar T>
static bool stays_in_rows_on_host(const detail::Pattern& pattern) {
    return !std::same_as<T, float> && !pattern.device().is_cuda() && pattern.entries() <= 1 << 23 &&
           !pattern.offsets.wide() && !pattern.columns.wide();
}

template <Scalar T>
MatrixPointer<T> detail::make_for_many_products(Csr<T> csr) {
    return stays_in_rows_on_host<T>(*csr.pattern) ? make_small_csr(std::move(csr))
                                                  : make_automatic(std::move(csr));
}

/// On a GPU, slices would take longer to make than they could save in a solve.
template <Scalar T>
MatrixPointer<T> detail::make_for_own_use(Csr<T> csr) {
    const Pattern& pattern = *csr.pattern;
    const bool stays =
        (pattern.device().is_cuda() || pattern.rows <= 1 << 15 || pattern.entries() <= 1 << 21) &&
        !pattern.offsets.wide() && pattern.longest_row() <= longest_walk;
    return stays || stays_in_rows_on_host<T>(pattern) ? make_small_csr(std::move(csr))
                                                      : make_sliced(std::move(csr));
}

namespace {

template <class Arrays>
IndexInput index_input(const Arrays& arrays, IndexInput::Form form, Indices outer, Indices inner) {
    return {form,        arrays.rows,  arrays.cols, outer, inner, std::ssize(arrays.values),
            arrays.base, arrays.memory};
}

template <Scalar T, class Arrays>
MatrixPointer<T> build(const Device& device, const Arrays& arrays, Assembly assembly,
                       Format format) {
    Values<T> values = Ordering<T>::fetch(device, arrays.values, arrays.memory);
    if (assembly.order.positions) {
        values = Ordering<T>::arrange(device, assembly.order, values.data());
        if (!arrays.keep_order) assembly.order = {.dropped = true};
    }
    auto matrix = make_in_format<T>({std::move(assembly.pattern), std::move(values)}, format);
    matrix->input_order = std::move(assembly.order);
    return matrix;
}

template <Scalar T>
MatrixPointer<T> build_transposed(const MatrixImpl<T>& source, Op op) {
    if (auto dense = copy_if_plain_dense(source, op)) return dense;
    Csr<T> csr = source.csr();
    const Assembly assembly = transposed(*csr.pattern);
    csr.pattern = assembly.pattern;
    csr.values =
        Ordering<T>::arrange(source.device(), assembly.order, csr.values.data(), op == Op::adjoint);
    return make_in_format(std::move(csr), source.asked_format());
}

}  // namespace

const char* to_string(Format format) {
    constexpr const char* names[] = {"auto", "dense", "ell", "csr", "sliced", "tiles"};
    return names[static_cast<int>(format)];
}

template <Scalar T>
Matrix<T>::Matrix(std::shared_ptr<MatrixImpl<T>> impl) : Operator<T>(std::move(impl)) {}

template <Scalar T>
Matrix<T>::Matrix(const Device& device, const CsrArrays<T>& arrays, Format format)
    : Matrix(build<T>(device, arrays,
                      assemble(device, index_input(arrays, IndexInput::Form::csr,
                                                   arrays.row_offsets, arrays.col_indices)),
                      format)) {}

template <Scalar T>
Matrix<T>::Matrix(const Device& device, const CscArrays<T>& arrays, Format format)
    : Matrix(build<T>(device, arrays,
                      assemble(device, index_input(arrays, IndexInput::Form::csc,
                                                   arrays.col_offsets, arrays.row_indices)),
                      format)) {}

template <Scalar T>
Matrix<T>::Matrix(const Device& device, const CooArrays<T>& arrays, Format format)
    : Matrix(build<T>(device, arrays,
                      assemble(device, index_input(arrays, IndexInput::Form::coo,
                                                   arrays.row_indices, arrays.col_indices)),
                      format)) {}

template <Scalar T>
Matrix<T>::Matrix(const Device& device, const BsrArrays<T>& arrays, Format format)
    : Matrix(build<T>(device, arrays,
                      assemble_blocks(device,
                                      index_input(arrays, IndexInput::Form::csr, arrays.row_offsets,
                                                  arrays.col_indices),
                                      arrays.block_size, arrays.by_columns),
                      format)) {}

template <Scalar T>
int Matrix<T>::block_size() const {
    return SystemMatrix<T>(*this).block_size();
}

template <Scalar T>
Format Matrix<T>::format() const {
    return storage_of(*this).format();
}

template <Scalar T>
Index Matrix<T>::entries() const {
    return storage_of(*this).entries();
}

template <Scalar T>
std::string Matrix<T>::describe() const {
    const std::size_t bytes = this->stored_bytes(),
                      order_bytes = storage_of(*this).input_order.bytes();
    const double per_entry =
        static_cast<double>(bytes) / static_cast<double>(std::max<Index>(entries(), 1));
    return text(to_string(format()), ", ", this->rows(), " x ", this->cols(), ", ", entries(),
                " entries, ", bytes, " bytes (", std::fixed, std::setprecision(2), per_entry,
                " an entry)\n", storage_of(*this).details(),
                order_bytes == 0
                    ? ""
                    : text("  ", order_bytes, " bytes keep the input's order, for set_values\n"));
}

template <Scalar T>
MultiVector<T> Matrix<T>::diagonal() const {
    MultiVector<T> diagonal(this->device(), std::min(this->rows(), this->cols()));
    storage_of(*this).copy_diagonal(diagonal);
    return diagonal;
}

template <Scalar T>
HostCsr<T> Matrix<T>::to_host() const {
    const Csr<T> csr = storage_of(*this).csr();
    std::vector<T> values(static_cast<std::size_t>(csr.values.size()));
    download(this->device(), {values.data(), csr.values.data(), csr.values.bytes()});
    return {this->rows(), this->cols(), csr.pattern->offsets.to_host(),
            csr.pattern->columns.to_host(), std::move(values)};
}

template <Scalar T>
Matrix<T> Matrix<T>::convert(Format format) const {
    if (format == Format::dense || format == Format::automatic) {
        if (auto dense = copy_if_plain_dense(storage_of(*this), Op::none)) return Matrix(dense);
    }
    return Matrix(make_in_format(storage_of(*this).csr(), format));
}

template <Scalar T>
Matrix<T> Matrix<T>::transpose() const {
    return Matrix(build_transposed(storage_of(*this), Op::transpose));
}

template <Scalar T>
Matrix<T> Matrix<T>::adjoint() const {
    return Matrix(build_transposed(storage_of(*this), Op::adjoint));
}

template <Scalar T>
void Matrix<T>::set_values(std::span<const T> values, Memory memory) const {
    const InputOrder& order = storage_of(*this).input_order;
    if (order.dropped) {
        refuse(
            "set_values: this matrix did not keep the order of its input, so it takes new values ",
            "from a matrix, not from an array");
    }
    const Index expected = order.positions ? order.positions->size() : entries();
    if (std::ssize(values) != expected) {
        refuse("set_values: values has ", values.size(), " items; expected ", expected);
    }
    if (values.empty()) return;
    const Device& device = this->device();
    Values<T> copy(device);
    const kernels::Number<T>* source = nullptr;
    if (memory == Memory::device) {
        source = kernels::numbers(View<const T>(device, values.data(), expected).data());
    } else {
        copy = Ordering<T>::fetch(device, values, memory);
        source = copy.data();
    }
    if (order.positions) {
        copy = Ordering<T>::arrange(device, order, source);
        source = copy.data();
    }
    storage_of(*this).store_values(source);
}

template <Scalar T>
void Matrix<T>::set_values(const Matrix& source) const {
    require_device("set_values", "the source", source.device(), this->device());
    if (source.rows() != this->rows() || source.cols() != this->cols()) {
        refuse("set_values: the source is ", source.rows(), " x ", source.cols(), "; expected ",
               this->rows(), " x ", this->cols());
    }
    storage_of(*this).assign(storage_of(source).csr());
}

template <class T>
Matrix<T> sparse_product(const Matrix<T>& A, const Matrix<T>& B, Format format) {
    require_device("sparse_product", "B", B.device(), A.device());
    if (A.cols() != B.rows())
        refuse("sparse_product: B has ", B.rows(), " rows; expected ", A.cols());
    Csr<T> product = Spgemm<T>::multiply(storage_of(A).csr(), storage_of(B).csr());
    return Matrix<T>(make_in_format(std::move(product), format));
}

template <class T>
Matrix<T> sparse_sum(std::type_identity_t<T> alpha, const Matrix<T>& A,
                     std::type_identity_t<T> beta, const Matrix<T>& B, Format format) {
    require_device("sparse_sum", "B", B.device(), A.device());
    if (A.rows() != B.rows() || A.cols() != B.cols()) {
        refuse("sparse_sum: B is ", B.rows(), " x ", B.cols(), "; expected ", A.rows(), " x ",
               A.cols());
    }
    Csr<T> sum = Spgemm<T>::add(alpha, storage_of(A).csr(), beta, storage_of(B).csr());
    return Matrix<T>(make_in_format(std::move(sum), format));
}

template <class T>
std::size_t detail::product_bytes(const Matrix<T>& A, Op op) {
    return storage_of(A).product_bytes(op);
}

template <class T>
bool detail::has_other_order(const Matrix<T>& A) {
    return storage_of(A).input_order.positions.has_value() || storage_of(A).input_order.dropped;
}

template <class T>
void detail::forget_order(const Matrix<T>& A) {
    if (A.format() == Format::dense && A.entries() == A.rows() * A.cols())
        storage_of(A).forget_pattern();
}

#define KRYLITH_INSTANTIATE(T)                                                     \
    template std::size_t detail::product_bytes(const Matrix<T>&, Op);              \
    template MatrixPointer<T> detail::make_in_format(Csr<T>, Format);              \
    template MatrixPointer<T> detail::make_for_many_products(Csr<T>);              \
    template MatrixPointer<T> detail::make_for_own_use(Csr<T>);                    \
    template bool detail::has_other_order(const Matrix<T>&);                       \
    template void detail::forget_order(const Matrix<T>&);                          \
    template class Matrix<T>;                                                      \
    template Matrix<T> sparse_product(const Matrix<T>&, const Matrix<T>&, Format); \
    template Matrix<T> sparse_sum<T>(T, const Matrix<T>&, T, const Matrix<T>&, Format);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith
