#include <krylith/space.hpp>

namespace krylith {

Space::Space(Device device, Index rows, std::shared_ptr<const detail::Spread> spread)
    : device_(std::move(device)), rows_(rows), spread_(std::move(spread)) {
    if (rows < 0) detail::refuse("a size is ", rows, "; expected 0 or more");
}

bool detail::same_rows(const Space& a, const Space& b) {
    if (!a.spread() || !b.spread()) return a.spread() == b.spread() && a.rows() == b.rows();
    return a.spread()->peers == b.spread()->peers && a.spread()->starts == b.spread()->starts;
}

void detail::require_square(const char* call, const Space& range, const Space& domain) {
    if (range.global_rows() != domain.global_rows())
        refuse(call, ": the matrix is ", range.global_rows(), " x ", domain.global_rows(),
               "; expected a square one");
    if (!same_rows(range, domain))
        refuse(call,
               ": on some rank own_cols differs from the count of rows; expected x to be spread as "
               "b is");
}

void detail::require_same_spread(const char* call, const char* argument, const Space& actual,
                                 const Space& expected) {
    if ((!actual.spread() && !expected.spread()) || same_rows(actual, expected)) return;
    if (!actual.spread()) {
        refuse(call, ": ", argument, " belongs to one rank; expected one that is spread over all, ",
               "such as mpi::on_blocks makes");
    }
    if (!expected.spread()) refuse(call, ": ", argument, " is spread over ranks, and A is not");
    refuse(call, ": ", argument,
           actual.spread()->peers == expected.spread()->peers
               ? " has another count of rows than A on some rank"
               : " has another mpi::Communicator than A");
}

}  // namespace krylith
