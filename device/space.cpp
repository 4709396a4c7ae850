#include <krylith/space.hpp>

namespace krylith {

Space::Space(Device device, Index rows, std::shared_ptr<const detail::Distribution> distribution)
    : device_(std::move(device)), rows_(rows), distribution_(std::move(distribution)) {
    if (rows < 0) detail::refuse("a size is ", rows, "; expected 0 or more");
}

bool detail::same_rows(const Space& a, const Space& b) {
    if (!a.distribution() || !b.distribution())
        return a.distribution() == b.distribution() && a.rows() == b.rows();
    return a.distribution()->communicator == b.distribution()->communicator &&
           a.distribution()->starts == b.distribution()->starts;
}

void detail::require_square(const char* call, const Space& range, const Space& domain) {
    if (range.global_rows() != domain.global_rows())
        refuse(call, ": the matrix is ", range.global_rows(), " x ", domain.global_rows(),
               "; expected a square one");
    if (!same_rows(range, domain))
        refuse(call,
               ": on some rank own_cols differs from the count of rows; expected x to be "
               "distributed as "
               "b is");
}

void detail::require_same_distribution(const char* call, const char* argument, const Space& actual,
                                       const Space& expected) {
    if ((!actual.distribution() && !expected.distribution()) || same_rows(actual, expected)) return;
    if (!actual.distribution()) {
        refuse(call, ": ", argument,
               " belongs to one rank; expected one that is distributed over all, ",
               "such as mpi::on_blocks makes");
    }
    if (!expected.distribution())
        refuse(call, ": ", argument, " is distributed over ranks, and A is not");
    refuse(call, ": ", argument,
           actual.distribution()->communicator == expected.distribution()->communicator
               ? " has another count of rows than A on some rank"
               : " has another mpi::Communicator than A");
}

}  // namespace krylith
