#pragma once

#include "formats/sparse/block_pattern.hpp"

namespace krylith::detail {

/// The rows of A B on the host, without the entries of A whose `keep` is 0.
template <Scalar T>
class HostSpgemm {
public:
    static void measure(const PatternView& A, const PatternView& B, const std::uint8_t* keep,
                        int* lengths);
    /// C has its offsets.
    static void fill(const CsrView<T>& A, const CsrView<T>& B, const CsrView<T>& C,
                     const std::uint8_t* keep);
    /// R A P, without storing R A, whose entries it counts in `middle`. Empty as soon as either is
    /// over its limit.
    static std::optional<Csr<T>> triple(const Csr<T>& R, const Csr<T>& A, const Csr<T>& P,
                                        Index most_middle, Index most_entries, Index& middle);
    /// Its values again. C has its pattern.
    static void fill_triple(const CsrView<T>& R, const CsrView<T>& A, const CsrView<T>& P,
                            const CsrView<T>& C);
    /// The values of A B, where all three consist of full blocks.
    static void fill_blocks(const BlockView& of_a, const kernels::Number<T>* a,
                            const BlockView& of_b, const kernels::Number<T>* b,
                            const BlockView& of_c, kernels::Number<T>* c);
};

}  // namespace krylith::detail
