#include "bindings/common/held.hpp"

namespace krylith::bindings {

template <Scalar T>
Held<T>::Held(const Matrix<T>& matrix)
    : op_(matrix),
      what_(detail::text("a matrix in the ", to_string(matrix.format()), " format")),
      matrix_(matrix) {}

template <Scalar T>
Held<T>::Held(const DenseMatrix<T>& dense) : Held(static_cast<const Matrix<T>&>(dense)) {
    dense_ = dense;
    pitch_ = dense.pitch();
}

template <Scalar T>
template <class... Arguments>
Held<T> Held<T>::in_format(Format format, const Arguments&... arguments) {
    if (format == Format::dense) return Held(DenseMatrix<T>(arguments...));
    if (format != Format::ell) {
        if constexpr (sizeof...(arguments) == 1) {
            return Held(arguments.convert(format)...);
        } else {
            return Held(Matrix<T>(arguments..., format));
        }
    }
    const EllMatrix<T> ell(arguments...);
    Held held(ell);
    held.pitch_ = ell.pitch();
    return held;
}

template <Scalar T>
Held<T> Held<T>::sparse(const Device& device, const SparseIndices& indices,
                        std::span<const T> values, Format format) {
    const auto& [form, rows, cols, first, second, base, memory, block_size, by_columns] = indices;
    if (form == SparseIndices::Form::bsr)
        return in_format(format, device,
                         BsrArrays<T>{rows, cols, block_size, first, second, values, base, memory,
                                      true, by_columns});
    if (form == SparseIndices::Form::csr)
        return in_format(format, device,
                         CsrArrays<T>{rows, cols, first, second, values, base, memory});
    if (form == SparseIndices::Form::csc)
        return in_format(format, device,
                         CscArrays<T>{rows, cols, first, second, values, base, memory});
    return in_format(format, device, CooArrays<T>{rows, cols, first, second, values, base, memory});
}

template <Scalar T>
Held<T> Held<T>::converted(const Matrix<T>& source, Format format) {
    return in_format(
        format == Format::automatic && source.format() == Format::dense ? Format::dense : format,
        source);
}

#define KRYLITH_INSTANTIATE(T) template class Held<T>;
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::bindings
