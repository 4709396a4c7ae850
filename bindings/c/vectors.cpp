#include "bindings/c/arrays.hpp"

using namespace krylith;
using namespace krylith::bindings;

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
    return guarded(__func__, [&] {
        std::visit(
            [&](const auto& view) {
                create("block", block, view.block(row, col, rows, cols), x->owner);
            },
            get("x", x).view);
    });
}

krylith_status krylith_vector_strided(krylith_vector x, krylith_position first, int64_t count,
                                      int64_t step, krylith_vector* part) {
    return guarded(__func__, [&] {
        std::visit(
            [&](const auto& view) {
                create("part", part, view.strided(first, count, step), x->owner);
            },
            get("x", x).view);
    });
}

krylith_status krylith_vector_write(krylith_vector x, const krylith_array host) {
    return guarded(__func__, [&] {
        std::visit(
            [&]<Scalar T>(const View<T>& view) {
                upload(data_of<T>("host", host, view.rows(), view.cols()), host.ld, view);
            },
            get("x", x).view);
    });
}

krylith_status krylith_vector_read(krylith_vector x, krylith_array host) {
    return guarded(__func__, [&] {
        std::visit(
            [&]<Scalar T>(const View<T>& view) {
                download(view, data_of<T>("host", host, view.rows(), view.cols()), host.ld);
            },
            get("x", x).view);
    });
}

krylith_status krylith_vector_fill(krylith_vector x, krylith_number value) {
    return guarded(__func__, [&] {
        std::visit([&]<Scalar T>(
                       const View<T>& view) { fill(view, as_scalar<T>("value", number(value))); },
                   get("x", x).view);
    });
}

krylith_status krylith_vector_shape(krylith_vector x, int64_t* rows, int64_t* cols) {
    return guarded(__func__, [&] {
        std::tie(place_for("rows", rows), place_for("cols", cols)) = std::visit(
            [](const auto& view) { return std::pair(view.rows(), view.cols()); }, get("x", x).view);
    });
}

krylith_status krylith_vector_pitch(krylith_vector x, int64_t* pitch) {
    return guarded(__func__, [&] {
        place_for("pitch", pitch) =
            std::visit([](const auto& view) { return view.col_stride(); }, get("x", x).view);
    });
}

krylith_status krylith_vector_data(krylith_vector x, void** data) {
    return guarded(__func__, [&] {
        place_for("data", data) =
            std::visit([](const auto& view) -> void* { return view.data(); }, get("x", x).view);
    });
}

krylith_status krylith_vector_free(krylith_vector* x) {
    return guarded(__func__, [&] { destroy("x", x); });
}
