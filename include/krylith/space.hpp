#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include <krylith/device.hpp>

namespace krylith {

namespace detail {

/// A figure that all processes must give alike.
struct Alike {
    const char* name;
    double value;
};

inline Alike columns_alike(Index columns) {
    return {"the count of columns", static_cast<double>(columns)};
}

/// The processes that share some rows. distributed/ has the one implementation, so that nothing
/// below it knows MPI.
class Communicator {
public:
    using Add = void (*)(void* sum, const void* term);

    virtual ~Communicator() = default;
    /// Host memory for the terms of `combine`, which the device's kernels can reach.
    virtual void* room(std::size_t bytes) = 0;
    /// Waits for the device, and sums each of `count` terms in the room over all processes.
    virtual void combine(Index count, std::size_t term_bytes, Add add) = 0;
    /// Runs a step that communicates only through this class. If it throws anywhere, or a figure
    /// differs, all throw the same error.
    virtual void agree(const char* call, std::span<const Alike> figures,
                       const std::function<void()>& step) = 0;
    virtual bool any(bool own) = 0;

    /// Inside a call whose arguments were agreed on.
    bool in_collective = false;
};

struct Distribution {
    std::shared_ptr<Communicator> communicator;
    /// Each process's first row, and the end.
    std::vector<Index> starts;
    std::size_t own;
};

}  // namespace detail

/// The rows of a vector that this process owns, and their device. Every global sum runs over one.
/// <krylith/mpi.hpp> makes those that are distributed over several processes.
class Space {
public:
    Space(Device device, Index rows,
          std::shared_ptr<const detail::Distribution> distribution = nullptr);

    const Device& device() const { return device_; }
    /// The number of rows that this process owns.
    Index rows() const { return rows_; }
    Index first_row() const {
        return distribution_ ? distribution_->starts[distribution_->own] : 0;
    }
    Index global_rows() const { return distribution_ ? distribution_->starts.back() : rows_; }
    /// Null in a single process.
    const std::shared_ptr<const detail::Distribution>& distribution() const {
        return distribution_;
    }

private:
    Device device_;
    Index rows_;
    std::shared_ptr<const detail::Distribution> distribution_;
};

namespace detail {

/// The same rows in the same processes; all of them find the same answer.
bool same_rows(const Space& a, const Space& b);
/// Refuses `argument` of `call` unless `same_rows`. Single processes' sizes are checked already.
void require_same_distribution(const char* call, const char* argument, const Space& actual,
                               const Space& expected);

/// Refuses an operator whose rows and columns differ in number, or in how they are distributed.
void require_square(const char* call, const Space& range, const Space& domain);

/// Runs a step, which may make our collective calls. If it throws in any process of the space, all
/// throw.
inline void together(const Space& space, const std::function<void()>& step) {
    space.distribution() ? space.distribution()->communicator->agree("", {}, step) : step();
}

inline bool holds_anywhere(const Space& space, bool own) {
    return space.distribution() ? space.distribution()->communicator->any(own) : own;
}
inline bool holds_everywhere(const Space& space, bool own) { return !holds_anywhere(space, !own); }

/// Lives as long as a call that all processes make. The outermost such call agrees on the outcome
/// of its checks, so that none is left waiting; the calls that it makes itself need not.
class Collective {
public:
    template <class Check>
    Collective(const Space& space, const char* call, std::initializer_list<Alike> figures,
               const Check& check) {
        if (!space.distribution() || space.distribution()->communicator->in_collective) {
            check();
            return;
        }
        space.distribution()->communicator->agree(call, figures, std::cref(check));
        communicator_ = space.distribution()->communicator;
        communicator_->in_collective = true;
    }
    Collective(const Collective&) = delete;
    Collective& operator=(const Collective&) = delete;
    ~Collective() {
        if (communicator_) communicator_->in_collective = false;
    }

private:
    std::shared_ptr<Communicator> communicator_;
};

}  // namespace detail
}  // namespace krylith
