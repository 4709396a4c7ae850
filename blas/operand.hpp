#pragma once

#include <algorithm>
#include <optional>

#include <krylith/algebra.hpp>

namespace krylith::detail {

/// A matrix as BLAS takes it: the view's own memory, or for any other layout a column-major copy.
template <class Element>
class ColumnMajor {
public:
    ColumnMajor(const char* call, const char* argument, const View<Element>& view,
                const Device& device)
        : original_(view) {
        require_device(call, argument, view.device(), device);
        if (!is_column_major(view)) copy_.emplace(clone(view));
    }

    View<Element> view() { return copy_ ? copy_->view() : original_; }
    Element* data() { return copy_ ? copy_->data() : original_.data(); }
    Index ld() const { return std::max<Index>(1, copy_ ? copy_->pitch() : original_.col_stride()); }
    void write_back() const {
        if (copy_) krylith::copy(*copy_, original_);
    }

private:
    View<Element> original_;
    std::optional<MultiVector<std::remove_const_t<Element>>> copy_;
};

/// One column, or one row.
template <class Element>
View<Element> as_column(const char* call, const char* argument, const View<Element>& vector) {
    View<Element> column = vector.cols() == 1 ? vector : vector.transposed();
    if (column.cols() != 1)
        refuse(call, ": ", argument, " is ", vector.rows(), " x ", vector.cols(),
               "; expected one column or one row");
    if (column.row_stride() == 0)
        refuse(call, ": the stride of ", argument, " is 0; expected 1 or more");
    return column;
}

template <class Element>
View<Element> as_column(const char* call, const char* argument, const View<Element>& vector,
                        const Device& device, Index size) {
    require_device(call, argument, vector.device(), device);
    View<Element> column = as_column(call, argument, vector);
    if (column.rows() != size)
        refuse(call, ": ", argument, " has ", column.rows(), " elements; expected ", size);
    return column;
}

}  // namespace krylith::detail
