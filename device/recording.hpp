#pragma once

#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <tuple>

#include <krylith/types.hpp>

namespace krylith::detail {

class Backend;

/// What the work of a graph has used: each operator with its revision, and each buffer. A graph is
/// replayed only while all of that stands.
///
/// Where nothing is really recorded, as on the host, the work runs again at each launch and would
/// hide a change that these notes miss. So there an operator that uses memory newer than its note
/// is an error: a GPU would have replayed the old addresses.
class Recording {
public:
    /// While one lives, the calling thread's work goes into `recording`; with null, into none.
    class Scope {
    public:
        Scope(Recording* recording, const Backend* backend);
        Scope(const Scope&) = delete;
        Scope& operator=(const Scope&) = delete;
        ~Scope();

    private:
        Recording* outer_;
    };

    struct OperatorNote {
        std::function<bool()> is_unchanged;
        std::function<void()> prepare;
        /// The number of the last buffer that it may use.
        Index newest_buffer = 0;
    };
    /// An operator's address, with the op and the count of columns that it was applied with.
    using OperatorKey = std::tuple<const void*, Op, Index>;

    /// While one lives, the buffers that the work uses are held against one operator's note.
    class Part {
    public:
        /// For work whose course depends on the data, and so may meet operators only later.
        Part();
        Part(const OperatorKey& key, const std::function<OperatorNote()>& make_note);
        Part(const Part&) = delete;
        Part& operator=(const Part&) = delete;
        ~Part();

    private:
        Recording* recording_ = active();
        Index outer_limit_ = 0;
    };

    /// The one that the calling thread's work goes into, or null.
    static Recording* active();
    /// Buffers are numbered in the order of their allocation.
    static Index next_buffer_number();

    bool is_on(const Backend* backend) const { return backend_ == backend; }
    /// `life` expires when the buffer is freed.
    void note_buffer(Index number, const std::shared_ptr<const void>& life);
    bool is_current() const;
    /// Has the operators that are still there prepare again what they were asked for.
    void prepare_operators() const;
    /// Refuses work that has used memory which a replay would not have.
    void require_same_work() const;

    /// The device's own graph, if it makes any.
    std::shared_ptr<void> executable;
    /// What the solvers in it look at to learn of an `Interruption`.
    int* abandon_flag = nullptr;

private:
    static constexpr Index unlimited = std::numeric_limits<Index>::max();

    const Backend* backend_ = nullptr;
    std::map<OperatorKey, OperatorNote> operators_;
    std::map<Index, std::weak_ptr<const void>> buffers_;
    /// The last buffer that the operator at work may use, and the last that was there at the
    /// launch.
    Index limit_ = unlimited, newest_at_launch_ = 0;
    bool has_strayed_ = false;
};

}  // namespace krylith::detail
