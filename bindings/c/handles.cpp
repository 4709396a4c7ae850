#include "bindings/c/handles.hpp"

#include <cstdio>
#include <cstring>

namespace krylith::bindings {
namespace {

// A fixed size, so that running out of memory can be reported too.
thread_local char last_message[2048];
thread_local Index last_pivot = -1;

const char* name_of(Kind kind) {
    constexpr const char* names[] = {"a krylith_device",  "a krylith_vector", "a krylith_operator",
                                     "a krylith_options", "a krylith_config", "a krylith_batch"};
    const auto place = static_cast<std::uint64_t>(kind) - static_cast<std::uint64_t>(Kind::device);
    return place < std::size(names) ? names[place] : "no handle";
}

}  // namespace

krylith_status guarded(const char* call, const std::function<void()>& work) noexcept {
    const auto fail = [&](krylith_status status, const char* cause, Index pivot = -1) {
        std::snprintf(last_message, sizeof(last_message), "%s: %s", call, cause);
        last_pivot = pivot;
        return status;
    };
    try {
        work();
        return KRYLITH_OK;
    } catch (const Failure& failure) {
        return fail(failure.status, failure.what());
    } catch (const PivotError& error) {
        return fail(KRYLITH_BAD_PIVOT, error.what(), error.pivot());
    } catch (const Error& error) {
        constexpr krylith_status statuses[] = {KRYLITH_BAD_INPUT, KRYLITH_OUT_OF_MEMORY,
                                               KRYLITH_DEVICE_FAULT, KRYLITH_NOT_CONVERGED};
        return fail(statuses[static_cast<int>(error.kind())], error.what());
    } catch (const std::bad_alloc&) {
        return fail(KRYLITH_OUT_OF_MEMORY, "out of memory on the host");
    } catch (const std::exception& error) {
        return fail(KRYLITH_DEVICE_FAULT, error.what());
    } catch (...) {
        return fail(KRYLITH_CALLBACK_FAILED, "a callback threw an exception");
    }
}

void require_kind(const char* argument, const void* handle, Kind expected) {
    if (handle == nullptr) refuse(argument, " is NULL; expected ", name_of(expected));
    Kind kind{};
    std::memcpy(&kind, handle, sizeof(kind));
    if (kind != expected) refuse(argument, " is ", name_of(kind), "; expected ", name_of(expected));
}

}  // namespace krylith::bindings

using namespace krylith::bindings;

const char* krylith_error_message() { return last_message; }

krylith_status krylith_error_pivot(krylith_position* pivot) {
    return guarded(__func__, [&] {
        if (last_pivot < 0) refuse("the last error was not a bad pivot");
        place_for("pivot", pivot) = last_pivot;
    });
}
