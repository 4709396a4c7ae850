#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "check.h"

static int checks;

void check(int holds, const char* what, const char* file, int line) {
    ++checks;
    if (holds) return;
    fprintf(stderr, "%s:%d: %s\nlast error: %s\n", file, line, what, krylith_error_message());
    exit(1);
}

static void* fail_elsewhere(void* unused) {
    REFUSED("device is NULL", krylith_device_synchronize(NULL));
    return unused;
}

static void test_handles(krylith_device device) {
    krylith_vector x = NULL, part = NULL;
    krylith_device other = NULL;
    double junk[4] = {0}, read[4] = {9, 9, 9, 9};
    int64_t rows = 0, cols = 0;
    pthread_t thread;

    FAILS(KRYLITH_DEVICE_FAULT, "cannot use cuda:99", krylith_device_open("cuda:99", &other));
    REFUSED("the device is 'gpu'", krylith_device_open("gpu", &other));
    CHECK(other == NULL);
    REFUSED("x is NULL", krylith_vector_create(device, KRYLITH_DOUBLE, 1, 1, NULL));
    REFUSED("a scalar type is 0", krylith_vector_create(device, 0, 1, 1, &x));
    FAILS(KRYLITH_OUT_OF_MEMORY, "bytes",
          krylith_vector_create(device, KRYLITH_DOUBLE, INT64_C(1) << 50, 1, &x));
    REFUSED("x is a krylith_device; expected a krylith_vector",
            krylith_vector_fill((krylith_vector)device, krylith_real(1)));
    REFUSED("x is no handle", krylith_vector_fill((krylith_vector)junk, krylith_real(1)));

    CHECK(pthread_create(&thread, NULL, fail_elsewhere, NULL) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
    CHECK(strstr(krylith_error_message(), "krylith_vector_fill: x is no handle") != NULL);

    OK(krylith_vector_create(device, KRYLITH_DOUBLE, 3, 3, &x));
    OK(krylith_vector_block(x, 1, 1, 1, 2, &part));
    OK(krylith_vector_free(&x));
    OK(krylith_vector_free(&x));
    OK(krylith_vector_shape(part, &rows, &cols));
    CHECK(rows == 1 && cols == 2);
    REFUSED("expected a real number", krylith_vector_fill(part, (krylith_number){1, 1}));
    OK(krylith_vector_fill(part, krylith_real(5)));
    REFUSED("host holds float; expected double",
            krylith_vector_read(part, (krylith_array){KRYLITH_FLOAT, read, 1, 2, 1}));
    REFUSED("host is 2 x 1; expected 1 x 2",
            krylith_vector_read(part, krylith_doubles(read, 2, 1)));
    OK(krylith_vector_read(part, (krylith_array){KRYLITH_DOUBLE, read, 1, 2, 2}));
    CHECK(read[0] == 5 && read[1] == 9 && read[2] == 5 && read[3] == 9);
    OK(krylith_vector_free(&part));
}

const char* __asan_default_options(void) { return "allocator_may_return_null=1"; }

int main(void) {
    const char* names[] = {"host", "auto"};
    for (int k = 0; k < 2; ++k) {
        krylith_device device = NULL, twin = NULL;
        const char* name = NULL;
        int64_t ordinal = 0;
        void* stream = NULL;
        OK(krylith_device_open(names[k], &device));
        OK(krylith_device_name(device, &name));
        OK(krylith_device_ordinal(device, &ordinal));
        if (ordinal < 0) {
            REFUSED("has no stream", krylith_device_stream(device, &stream));
        } else {
            OK(krylith_device_stream(device, &stream));
            OK(krylith_device_on_stream(ordinal, stream, &twin));
            test_handles(twin);
            OK(krylith_device_free(&twin));
        }
        test_handles(device);
        test_sparse(device);
        test_dense(device);
        test_batch(device);
        printf("%s: %d checks so far\n", name, checks);
        OK(krylith_device_free(&device));
    }
    return 0;
}
