#include "bindings/c/arrays.hpp"

using namespace krylith;
using namespace krylith::bindings;

namespace {

/// A whole entry point, which calls `work` with the `View<T>` of its argument x.
template <class Work>
krylith_status on_vector(const char* call, krylith_vector x, const Work& work) {
    return guarded(call, [&] { std::visit(work, get("x", x).view); });
}

}  // namespace

krylith_status krylith_vector_create(krylith_device device, krylith_scalar scalar, int64_t rows,
                                     int64_t cols, krylith_vector* x) {
    return guarded(__func__, [&] {
        with_scalar(scalar_from(scalar), [&]<Scalar T>() {
            const auto owner =
                std::make_shared<MultiVector<T>>(get("device", device).device, rows, cols);
            create("x", x, owner->view(), owner);
        });
    });
}

krylith_status krylith_vector_wrap(krylith_device device, krylith_array in_place,
                                   krylith_vector* x) {
    return guarded(__func__, [&] {
        with_scalar(scalar_from(in_place.scalar), [&]<Scalar T>() {
            create("x", x,
                   View<T>(get("device", device).device, data_of<T>("in_place", in_place),
                           in_place.rows, in_place.cols, 1, in_place.ld));
        });
    });
}

krylith_status krylith_vector_block(krylith_vector x, krylith_position row, krylith_position col,
                                    int64_t rows, int64_t cols, krylith_vector* block) {
    return on_vector(__func__, x, [&](const auto& view) {
        create("block", block, view.block(row, col, rows, cols), x->owner);
    });
}

krylith_status krylith_vector_strided(krylith_vector x, krylith_position first, int64_t count,
                                      int64_t step, krylith_vector* part) {
    return on_vector(__func__, x, [&](const auto& view) {
        create("part", part, view.strided(first, count, step), x->owner);
    });
}

krylith_status krylith_vector_write(krylith_vector x, const krylith_array host) {
    return on_vector(__func__, x, [&]<Scalar T>(const View<T>& view) {
        upload(data_of<T>("host", host, view.rows(), view.cols()), host.ld, view);
    });
}

krylith_status krylith_vector_read(krylith_vector x, krylith_array host) {
    return on_vector(__func__, x, [&]<Scalar T>(const View<T>& view) {
        download(view, data_of<T>("host", host, view.rows(), view.cols()), host.ld);
    });
}

krylith_status krylith_vector_fill(krylith_vector x, krylith_number value) {
    return on_vector(__func__, x, [&]<Scalar T>(const View<T>& view) {
        fill(view, as_scalar<T>("value", number(value)));
    });
}

krylith_status krylith_vector_shape(krylith_vector x, int64_t* rows, int64_t* cols) {
    return on_vector(__func__, x, [&](const auto& view) {
        std::tie(place_for("rows", rows), place_for("cols", cols)) =
            std::pair(view.rows(), view.cols());
    });
}

krylith_status krylith_vector_pitch(krylith_vector x, int64_t* pitch) {
    return on_vector(__func__, x,
                     [&](const auto& view) { place_for("pitch", pitch) = view.col_stride(); });
}

krylith_status krylith_vector_data(krylith_vector x, void** data) {
    return on_vector(__func__, x, [&](const auto& view) { place_for("data", data) = view.data(); });
}

krylith_status krylith_vector_free(krylith_vector* x) {
    return guarded(__func__, [&] { destroy("x", x); });
}
