#pragma once

#include <krylith.h>

#include "bindings/common/held.hpp"

namespace krylith::bindings {

using detail::refuse;

/// Each handle starts with its kind, as a number that other memory is unlikely to hold.
enum class Kind : std::uint64_t { device = 0x4B72796C69746800, vector, op, options, config, batch };

template <Kind Own>
struct Handle {
    static constexpr Kind expected = Own;
    Kind kind = Own;
};

}  // namespace krylith::bindings

struct krylith_device_handle : krylith::bindings::Handle<krylith::bindings::Kind::device> {
    krylith::Device device;
    std::string name = device.name();
};

struct krylith_vector_handle : krylith::bindings::Handle<krylith::bindings::Kind::vector> {
    krylith::bindings::AnyOf<krylith::View> view;
    /// Null for the caller's memory.
    std::shared_ptr<const void> owner{};
};

struct krylith_operator_handle : krylith::bindings::Handle<krylith::bindings::Kind::op> {
    krylith::bindings::AnyOf<krylith::bindings::Held> held;
    krylith::Report last_solve{};
    std::string description{};
    krylith::EigenReport last_eigenpairs{};
};

struct krylith_options_handle : krylith::bindings::Handle<krylith::bindings::Kind::options> {
    std::optional<krylith::Config> config{};
    krylith::bindings::Keys keys{};
    krylith::Inputs inputs{};
    /// These join the inputs when an operator is made, with the values that they then have.
    std::map<std::string, krylith_vector_handle> vectors{};
};

struct krylith_config_handle : krylith::bindings::Handle<krylith::bindings::Kind::config> {
    krylith::tiled::Config config{};
    /// Made at the first routine after a change.
    std::optional<krylith::tiled::Context> context{};
};

struct krylith_batch_handle : krylith::bindings::Handle<krylith::bindings::Kind::batch> {
    krylith::bindings::AnyOf<krylith::batch::Solver> solver;
    krylith::batch::Report last_solve{};
};

namespace krylith::bindings {

/// Ends a call with a status that `Error` has no kind for.
class Failure : public std::runtime_error {
public:
    Failure(krylith_status status, const std::string& message)
        : std::runtime_error(message), status(status) {}
    krylith_status status;
};

/// Turns whatever `work` throws into a status, and into the thread's message.
krylith_status guarded(const char* call, const std::function<void()>& work) noexcept;

void require_kind(const char* argument, const void* handle, Kind expected);

template <class H>
H& get(const char* argument, H* handle) {
    require_kind(argument, handle, H::expected);
    return *handle;
}

inline krylith_options_handle options_or_defaults(krylith_options options) {
    return options != nullptr ? get("options", options) : krylith_options_handle{};
}

inline Inputs inputs_of(const krylith_options_handle& options) {
    Inputs inputs = options.inputs;
    for (const auto& named : options.vectors)
        std::visit([&](const auto& view) { inputs.set(named.first, view); }, named.second.view);
    return inputs;
}

template <class Value>
Value& place_for(const char* argument, Value* result) {
    if (result == nullptr) refuse(argument, " is NULL; expected the address for the result");
    return *result;
}

template <class H, class... Members>
void create(const char* argument, H** result, Members... members) {
    H*& place = place_for(argument, result);
    place = new H{{}, std::move(members)...};
}

template <class H>
void destroy(const char* argument, H** handle) {
    if (place_for(argument, handle) != nullptr) delete &get(argument, *handle);
    *handle = nullptr;
}

}  // namespace krylith::bindings
