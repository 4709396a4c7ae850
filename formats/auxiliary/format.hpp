#pragma once

#include "formats/operands.hpp"
#include "formats/sliced/storage.hpp"

namespace krylith::detail {

/// What new values did to an auxiliary format. Unless it is `kept`, recorded graphs are out of
/// date.
enum class Followed { kept, moved, lost };

/// A second layout beside a matrix's slices, from which a product with one column reads fewer
/// bytes. The slices still serve everything else.
template <Scalar T>
class AuxiliaryFormat {
public:
    virtual ~AuxiliaryFormat() = default;

    /// The operands are a plain column.
    virtual void multiply(const Operands<T>& operands) const = 0;
    /// Takes the values that the slices just got, row by row from those offsets.
    virtual Followed follow(const SlicedStorage<T>& slices, IndexPointer offsets,
                            const kernels::Number<T>* values) = 0;
    virtual std::unique_ptr<AuxiliaryFormat> clone() const = 0;
    /// A copy in single precision, or null.
    virtual std::unique_ptr<AuxiliaryFormat<Single<T>>> rounded() const { return nullptr; }
    /// Brings such a copy up to date, in place.
    virtual void round_into(AuxiliaryFormat<Single<T>>& /*copy*/) const {}

    virtual std::size_t bytes() const = 0;
    /// Those that a product reads.
    virtual std::size_t product_bytes() const = 0;
    /// Lines of `describe()`.
    virtual std::string details() const = 0;
};

/// Each is null where the matrix does not suit it.
template <Scalar T>
class AuxiliaryFormats {
public:
    using Pointer = std::unique_ptr<AuxiliaryFormat<T>>;

    /// For few distinct rows, as with constant coefficients on a grid.
    static Pointer stencils(const SlicedStorage<T>& slices, Index longest_row);
    /// For a mesh's square matrix without very long rows, if a product then reads less than the
    /// `rival_bytes` of the slices. With `shares_pairs`, entries that equal their mirror images are
    /// stored once.
    static Pointer tiles(const Csr<T>& A, std::size_t rival_bytes, bool shares_pairs);
};

}  // namespace krylith::detail
