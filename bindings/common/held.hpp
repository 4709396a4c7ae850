#pragma once

#include "bindings/common/keys.hpp"
#include "bindings/common/typed.hpp"

namespace krylith::bindings {

/// The index side of `CsrArrays`, `CscArrays`, `CooArrays` or `BsrArrays`.
struct SparseIndices {
    enum class Form { csr, csc, coo, bsr };
    Form form;
    Index rows, cols;
    Indices first, second;
    int base;
    Memory memory;
    int block_size = 1;
    bool by_columns = false;
};

/// Any operator, with the further handles that its kind has.
template <Scalar T>
class Held {
public:
    using value_type = T;

    /// `what` names it in messages, as in "a solver".
    Held(Operator<T> op, std::string what) : op_(std::move(op)), what_(std::move(what)) {}
    explicit Held(const DenseMatrix<T>& dense);
    static Held sparse(const Device& device, const SparseIndices& indices,
                       std::span<const T> values, Format format);
    static Held converted(const Matrix<T>& source, Format format);
    explicit Held(const Solver<T>& solver) : op_(solver), what_("a solver"), solver_(solver) {}

    const Operator<T>& op() const { return op_; }
    std::string describe() const { return matrix_ ? matrix_->describe() : op_.describe(); }
    /// Each refuses an operator of another kind.
    const Matrix<T>& matrix() const { return required(matrix_, "a matrix"); }
    const DenseMatrix<T>& dense() const { return required(dense_, "a dense matrix"); }
    const Solver<T>& solver() const { return required(solver_, "a solver"); }
    Index pitch() const { return required(pitch_, "a dense or an ELL matrix"); }

private:
    explicit Held(const Matrix<T>& matrix);
    template <class... Arguments>
    static Held in_format(Format format, const Arguments&... arguments);

    template <class Part>
    const Part& required(const std::optional<Part>& part, const char* expected) const {
        if (!part) detail::refuse("the operator is ", what_, "; expected ", expected);
        return *part;
    }

    Operator<T> op_;
    std::string what_;
    std::optional<Matrix<T>> matrix_;
    std::optional<DenseMatrix<T>> dense_;
    std::optional<Solver<T>> solver_;
    std::optional<Index> pitch_;
};

}  // namespace krylith::bindings
