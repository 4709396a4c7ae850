#pragma once

namespace krylith::detail {

/// Lowers the number of OpenBLAS's own threads for as long as it lives. That number is the whole
/// process's, so the lowest limit of any thread holds. A BLAS on OpenMP, or another one, is left
/// as it is.
class BlasThreadLimit {
public:
    /// To this rank's share of the cores, unless the environment names a number.
    BlasThreadLimit();
    explicit BlasThreadLimit(int most);
    BlasThreadLimit(const BlasThreadLimit&) = delete;
    BlasThreadLimit& operator=(const BlasThreadLimit&) = delete;
    ~BlasThreadLimit();

private:
    /// 0 where there is nothing to lower.
    int most_;
};

}  // namespace krylith::detail
