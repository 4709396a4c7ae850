#include "check.h"

/* fortran_tests.F90 takes every dense routine through this interface. Here are the parts that
 * Fortran does not show: leading dimensions, pivots from 0, and refusals. */
void test_dense(krylith_device device) {
    float padded[] = {0, 2, -7, 1, 4, -7}, read[6] = {0}, load[] = {2, 10};
    const krylith_array array = {KRYLITH_FLOAT, padded, 2, 2, 3};
    int64_t pivots[2] = {-1, -1}, place = 0;
    krylith_operator A = NULL, sparse = NULL;
    krylith_vector elements = NULL, b = NULL;
    krylith_config config = NULL;

    OK(krylith_dense_create(device, KRYLITH_FLOAT, 2, 2, &A));
    OK(krylith_dense_write(A, array));
    OK(krylith_dense_read(A, (krylith_array){KRYLITH_FLOAT, read, 2, 2, 4}));
    CHECK(read[1] == 2 && read[2] == 0 && read[4] == 1 && read[5] == 4);
    OK(krylith_matrix_convert(A, "csr", &sparse));
    REFUSED("in the csr format; expected a dense matrix", krylith_dense_view(sparse, &elements));
    OK(krylith_dense_view(A, &elements));
    OK(krylith_operator_free(&A));

    OK(krylith_vector_create(device, KRYLITH_DOUBLE, 2, 1, &b));
    REFUSED("B holds double; expected float",
            krylith_blas_gesv(elements, krylith_int64s(pivots, 2), 0, b));
    REFUSED("pivots has 1 items", krylith_blas_getrf(elements, krylith_int64s(pivots, 1), 0));
    REFUSED("base is 2", krylith_blas_getrf(elements, krylith_int64s(pivots, 2), 2));
    OK(krylith_blas_getrf(elements, krylith_int64s(pivots, 2), 0));
    CHECK(pivots[0] == 1 && pivots[1] == 1);
    OK(krylith_vector_fill(elements, krylith_real(1)));
    FAILS(KRYLITH_BAD_PIVOT, "pivot 1", krylith_blas_potrf('L', elements));
    OK(krylith_error_pivot(&place));
    CHECK(place == 1);

    OK(krylith_config_create(&config));
    OK(krylith_config_add_device(config, device, 0));
    OK(krylith_tiled_gesv(config, array, krylith_int64s(pivots, 2), 0, krylith_floats(load, 2, 1)));
    CHECK(load[0] == 1 && load[1] == 2 && padded[2] == -7 && padded[5] == -7);
    REFUSED("leading dimension 1",
            krylith_tiled_potrf(config, 'L', (krylith_array){KRYLITH_FLOAT, padded, 2, 2, 1}));
    OK(krylith_config_add_device(config, device, 8));
    REFUSED("is 8 bytes", krylith_tiled_potrf(config, 'L', array));

    OK(krylith_config_free(&config));
    OK(krylith_operator_free(&sparse));
    OK(krylith_vector_free(&elements));
    OK(krylith_vector_free(&b));
}
