#ifndef CHECK_H
#define CHECK_H

#include <complex.h>
#include <krylith.h>
#include <string.h>

void check(int holds, const char* what, const char* file, int line);

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
#define OK(call) CHECK((call) == KRYLITH_OK)
#define FAILS(status, part, call) \
    CHECK((call) == (status) && strstr(krylith_error_message(), part) != NULL)
#define REFUSED(part, call) FAILS(KRYLITH_BAD_INPUT, part, call)

void test_sparse(krylith_device device);
void test_dense(krylith_device device);
void test_batch(krylith_device device);

#endif
