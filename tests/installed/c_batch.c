#include <math.h>

#include "check.h"

/* Two systems [a b; 0 c], of which the second is singular. */
void test_batch(krylith_device device) {
    const int32_t offsets[] = {0, 2, 3}, columns[] = {0, 1, 1};
    const double entries[] = {2, 1, 4, 1, 1, 0}, rhs[] = {4, 8, 1, 1};
    double solved[4], residual = 1;
    int64_t outcome = -1, factored = -1;
    krylith_batch batch = NULL;
    krylith_vector values = NULL, b = NULL, x = NULL;
    REFUSED("the method is minres",
            krylith_batch_create(device, KRYLITH_DOUBLE, "minres", 2, krylith_int32s(offsets, 3),
                                 krylith_int32s(columns, 3), 0, &batch));
    OK(krylith_batch_create(device, KRYLITH_DOUBLE, "lu", 2, krylith_int32s(offsets, 3),
                            krylith_int32s(columns, 3), 0, &batch));
    OK(krylith_vector_create(device, KRYLITH_DOUBLE, 3, 2, &values));
    OK(krylith_vector_create(device, KRYLITH_DOUBLE, 2, 2, &b));
    OK(krylith_vector_create(device, KRYLITH_DOUBLE, 2, 2, &x));
    OK(krylith_vector_write(values, krylith_doubles(entries, 3, 2)));
    OK(krylith_vector_write(b, krylith_doubles(rhs, 2, 2)));
    REFUSED("values is 2 x 2", krylith_batch_solve(batch, b, b, x));
    FAILS(KRYLITH_NOT_CONVERGED, "1 of 2", krylith_batch_solve(batch, values, b, x));
    OK(krylith_vector_read(x, krylith_doubles(solved, 2, 2)));
    CHECK(fabs(solved[0] - 1) + fabs(solved[1] - 2) < 1e-12);
    OK(krylith_batch_report(batch, 0, &outcome, NULL, &residual, &factored));
    CHECK(outcome == KRYLITH_CONVERGED && residual < 1e-8 && factored == 1);
    OK(krylith_batch_report(batch, 1, &outcome, NULL, NULL, NULL));
    CHECK(outcome == KRYLITH_BREAKDOWN);
    REFUSED("no such system", krylith_batch_report(batch, 2, &outcome, NULL, NULL, NULL));
    OK(krylith_batch_free(&batch));
    OK(krylith_vector_free(&values));
    OK(krylith_vector_free(&b));
    OK(krylith_vector_free(&x));
}
