#pragma once

#include <iterator>
#include <span>
#include <type_traits>
#include <vector>

#include <krylith/types.hpp>

// Sparse matrices as plain arrays. In each form the entries may come in any order, and entries at
// one position are summed. Unless they come sorted by rows, the matrix keeps their order, at 4
// bytes an entry, so that `set_values` can take an array; `keep_order = false` does without that.
namespace krylith {

template <class I>
concept IndexType = std::signed_integral<I> &&(sizeof(I) == 4 || sizeof(I) == 8);

/// The caller's 32- or 64-bit indices: a vector, an array, a span, or a pointer and a size.
class Indices {
public:
    Indices() = default;
    template <IndexType I>
    Indices(const I* data, Index size) : data_(data), size_(size), wide_(sizeof(I) == 8) {}
    template <class Range>
    requires IndexType<std::remove_cvref_t<decltype(*std::data(std::declval<const Range&>()))>>
    Indices(const Range& range) : Indices(std::data(range), std::ssize(range)) {}

    const void* data() const { return data_; }
    Index size() const { return size_; }
    bool wide() const { return wide_; }

private:
    const void* data_ = nullptr;
    Index size_ = 0;
    bool wide_ = false;
};

/// Where the caller's arrays lie: on the host, or on the device that the matrix is made on.
enum class Memory { host, device };

/// Compressed rows. `base` is the first index: 0, or 1 as in Fortran.
template <Scalar T>
struct CsrArrays {
    Index rows = 0, cols = 0;
    Indices row_offsets{}, col_indices{};
    std::span<const T> values{};
    int base = 0;
    Memory memory = Memory::host;
    bool keep_order = true;
};

/// Compressed columns.
template <Scalar T>
struct CscArrays {
    Index rows = 0, cols = 0;
    Indices col_offsets{}, row_indices{};
    std::span<const T> values{};
    int base = 0;
    Memory memory = Memory::host;
    bool keep_order = true;
};

/// Triplets.
template <Scalar T>
struct CooArrays {
    Index rows = 0, cols = 0;
    Indices row_indices{}, col_indices{};
    std::span<const T> values{};
    int base = 0;
    Memory memory = Memory::host;
    bool keep_order = true;
};

/// Compressed rows of full, square blocks. `rows` and `cols` count entries, and the indices blocks.
/// Each block's values lie row by row as in SciPy, or with `by_columns` as in Fortran and PETSc.
template <Scalar T>
struct BsrArrays {
    Index rows = 0, cols = 0;
    int block_size = 1;
    Indices row_offsets{}, col_indices{};
    std::span<const T> values{};
    int base = 0;
    Memory memory = Memory::host;
    bool keep_order = true;
    bool by_columns = false;
};

template <class A, class T>
concept SparseArrays = std::same_as<A, CsrArrays<T>> || std::same_as<A, CscArrays<T>> ||
    std::same_as<A, CooArrays<T>> || std::same_as<A, BsrArrays<T>>;

/// Compressed rows on the host that own their memory: 0-based, sorted, without duplicates.
template <Scalar T>
struct HostCsr {
    Index rows = 0, cols = 0;
    std::vector<Index> row_offsets{}, col_indices{};
    std::vector<T> values{};

    CsrArrays<T> arrays() const { return {rows, cols, row_offsets, col_indices, values}; }
};

}  // namespace krylith
