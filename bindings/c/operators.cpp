#include "bindings/c/arrays.hpp"

using namespace krylith;
using namespace krylith::bindings;

namespace {

template <Scalar T>
struct Callback {
    krylith_product product;
    void* data;
    Memory memory;
    char op;

    void operator()(const View<const T>& x, const View<T>& y) const {
        if (memory == Memory::device || !x.device().is_cuda()) return call(x, y);
        MultiVector<T> host_x(Device::host(), x.rows(), x.cols()),
            host_y(host_x.device(), y.rows(), y.cols());
        download(x, host_x.data(), host_x.pitch());
        call(host_x, host_y);
        upload(host_y.data(), host_y.pitch(), y);
    }

    void call(const View<const T>& x, const View<T>& y) const {
        const auto array = [](const View<const T>& v) {
            return krylith_array{KRYLITH_FLOAT + scalar_number<T>, const_cast<T*>(v.data()),
                                 v.rows(), v.cols(), v.col_stride()};
        };
        if (const int code = product(data, op, array(x), array(y)); code != 0)
            throw Failure(KRYLITH_CALLBACK_FAILED,
                          detail::text("the callback returned ", code, " for op '", op, "'"));
    }
};

}  // namespace

krylith_status krylith_operator_from_callback(krylith_device device, krylith_scalar scalar,
                                              int64_t rows, int64_t cols, krylith_product product,
                                              void* data, krylith_memory memory,
                                              krylith_operator* A) {
    return guarded(__func__, [&] {
        if (product == nullptr) refuse("product is NULL; expected a function");
        with_scalar(scalar_from(scalar), [&]<Scalar T>() {
            const auto with = [&](char op) {
                return Callback<T>{product, data, memory_from(memory), op};
            };
            create("A", A,
                   Held<T>(make_operator<T>(get("device", device).device, rows, cols, with('N'),
                                            {.adjoint = with('C')}),
                           "a callback"));
        });
    });
}

krylith_status krylith_multiply(char op, krylith_number alpha, krylith_operator A, krylith_vector x,
                                krylith_number beta, krylith_vector y) {
    return on_operator(__func__, A, [&]<Scalar T>(const Held<T>& held) {
        held.op().apply(as_scalar<T>("alpha", number(alpha)), view_of<T>("x", x),
                        as_scalar<T>("beta", number(beta)), view_of<T>("y", y), op_of(op));
    });
}

krylith_status krylith_operator_shape(krylith_operator A, int64_t* rows, int64_t* cols) {
    return on_operator(__func__, A, [&](const auto& held) {
        std::tie(place_for("rows", rows), place_for("cols", cols)) =
            std::pair(held.op().rows(), held.op().cols());
    });
}

krylith_status krylith_operator_describe(krylith_operator A, const char** text) {
    return guarded(__func__, [&] {
        with_operator("A", A, [&](const auto& held) { A->description = held.describe(); });
        place_for("text", text) = A->description.c_str();
    });
}

krylith_status krylith_operator_refresh(krylith_operator A) {
    return on_operator(__func__, A, [](const auto& held) { held.op().refresh(); });
}

krylith_status krylith_operator_log_determinant(krylith_operator factors, double* real,
                                                double* imag, double* log_size) {
    return on_operator(__func__, factors, [&](const auto& held) {
        const auto found = log_determinant(held.op());
        std::tie(place_for("real", real), place_for("imag", imag),
                 place_for("log_size", log_size)) =
            std::tuple(std::real(found.sign), std::imag(found.sign), found.log);
    });
}

krylith_status krylith_operator_inertia(krylith_operator factors, int64_t* positive,
                                        int64_t* negative) {
    return on_operator(__func__, factors, [&](const auto& held) {
        const Inertia found = inertia(held.op());
        std::tie(place_for("positive", positive), place_for("negative", negative)) =
            std::tuple(found.positive, found.negative);
    });
}

krylith_status krylith_operator_free(krylith_operator* A) {
    return guarded(__func__, [&] { destroy("A", A); });
}
