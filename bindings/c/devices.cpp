#include "bindings/c/arrays.hpp"

using namespace krylith;
using namespace krylith::bindings;

krylith_status krylith_device_open(const char* name, krylith_device* device) {
    return guarded(__func__, [&] {
        create("device", device, detail::device_named(string_of("name", name), 0));
    });
}

krylith_status krylith_device_on_stream(int64_t ordinal, void* stream, krylith_device* device) {
    return guarded(__func__, [&] {
        if (ordinal != static_cast<int>(ordinal))
            refuse("ordinal is ", ordinal, "; expected a GPU's number");
        create("device", device,
               Device::cuda(static_cast<int>(ordinal), static_cast<CudaStream>(stream)));
    });
}

krylith_status krylith_device_ordinal(krylith_device device, int64_t* ordinal) {
    return guarded(__func__,
                   [&] { place_for("ordinal", ordinal) = get("device", device).device.ordinal(); });
}

krylith_status krylith_device_name(krylith_device device, const char** name) {
    return guarded(__func__, [&] { place_for("name", name) = get("device", device).name.c_str(); });
}

krylith_status krylith_device_stream(krylith_device device, void** stream) {
    return guarded(__func__,
                   [&] { place_for("stream", stream) = stream_of(get("device", device).device); });
}

krylith_status krylith_device_synchronize(krylith_device device) {
    return guarded(__func__, [&] { get("device", device).device.synchronize(); });
}

krylith_status krylith_device_free(krylith_device* device) {
    return guarded(__func__, [&] { destroy("device", device); });
}
