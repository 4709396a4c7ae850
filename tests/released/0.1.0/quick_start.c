/* Solves a tridiagonal system from CSR arrays, on the GPU if there is one. */
#include <krylith.h>
#include <stdio.h>

int main(void) {
    const int32_t offsets[] = {0, 2, 5, 7}, columns[] = {0, 1, 0, 1, 2, 1, 2};
    const double values[] = {4, -1, -1, 4, -1, -1, 4}, load[] = {2, 4, 10};
    double u[3] = {0};
    krylith_device device = NULL;
    krylith_vector b = NULL, x = NULL;
    krylith_operator A = NULL, M = NULL, solver = NULL;

    const int failed =
        krylith_device_open("auto", &device) ||
        krylith_matrix_from_csr(device, "auto", 3, 3, krylith_int32s(offsets, 4),
                                krylith_int32s(columns, 7), krylith_doubles(values, 7, 1), 0,
                                KRYLITH_ON_HOST, &A) ||
        krylith_vector_create(device, KRYLITH_DOUBLE, 3, 1, &b) ||
        krylith_vector_create(device, KRYLITH_DOUBLE, 3, 1, &x) ||
        krylith_vector_write(b, krylith_doubles(load, 3, 1)) ||
        krylith_preconditioner_create("jacobi", A, NULL, &M) ||
        krylith_solver_create("cg", A, M, NULL, &solver) || krylith_solve(solver, b, x) ||
        krylith_vector_read(x, krylith_doubles(u, 3, 1));
    if (failed) fprintf(stderr, "%s\n", krylith_error_message());
    printf("x = (%g, %g, %g)\n", u[0], u[1], u[2]);

    krylith_operator_free(&solver);
    krylith_operator_free(&M);
    krylith_operator_free(&A);
    krylith_vector_free(&x);
    krylith_vector_free(&b);
    krylith_device_free(&device);
    return failed || u[2] < 2.999999 || u[2] > 3.000001;
}
