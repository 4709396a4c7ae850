#include <math.h>
#include <stdio.h>

#include "check.h"

enum { order = 300, entries = 3 * order - 2 };

static krylith_vector vector_of(krylith_device device, krylith_array array) {
    krylith_vector x = NULL;
    OK(krylith_vector_create(device, array.scalar, array.rows, array.cols, &x));
    OK(krylith_vector_write(x, array));
    return x;
}

/* [0 0 1 3; 0 0 2 4], as one block by columns. */
static void test_blocks(krylith_device device) {
    const int32_t offsets[] = {0, 1}, block_columns[] = {1};
    const double block[] = {1, 2, 3, 4};
    int32_t read_offsets[3], columns[4];
    double values[4];
    int64_t size = 0;
    krylith_operator A = NULL;
    REFUSED("order is 'X'",
            krylith_matrix_from_bsr(device, "auto", 2, 4, 2, 'X', krylith_int32s(offsets, 2),
                                    krylith_int32s(block_columns, 1), krylith_doubles(block, 4, 1),
                                    0, KRYLITH_ON_HOST, &A));
    OK(krylith_matrix_from_bsr(device, "auto", 2, 4, 2, 'C', krylith_int32s(offsets, 2),
                               krylith_int32s(block_columns, 1), krylith_doubles(block, 4, 1), 0,
                               KRYLITH_ON_HOST, &A));
    OK(krylith_matrix_read_csr(A, krylith_int32s(read_offsets, 3), krylith_int32s(columns, 4),
                               krylith_doubles(values, 4, 1), 0));
    CHECK(read_offsets[1] == 2 && columns[1] == 3 && values[1] == 3 && values[2] == 2);
    /* So few blocks are not told from single entries. */
    OK(krylith_matrix_block_size(A, &size));
    CHECK(size == 1);
    OK(krylith_operator_free(&A));
}

/* [1 0 2i; 0 3 0], in each form and format. */
static void test_products(krylith_device device, const char* format, int form) {
    const int32_t offsets[] = {0, 2, 3}, columns[] = {2, 0, 1};
    const int64_t starts[] = {1, 2, 3, 4}, rows[] = {1, 2, 1}, cols[] = {1, 2, 3};
    const float complex by_rows[] = {2 * I, 1, 3}, by_cols[] = {1, 3, 2 * I}, ones[] = {1, 1};
    float complex image[3] = {1, 1, 1}, values[3];
    int64_t read_offsets[3], count = 0;
    int32_t read_columns[3];
    krylith_operator A = NULL;
    if (form == 0) {
        OK(krylith_matrix_from_csr(device, format, 2, 3, krylith_int32s(offsets, 3),
                                   krylith_int32s(columns, 3),
                                   krylith_complex_floats(by_rows, 3, 1), 0, KRYLITH_ON_HOST, &A));
    } else {
        OK((form == 1 ? krylith_matrix_from_csc : krylith_matrix_from_coo)(
            device, format, 2, 3, form == 1 ? krylith_int64s(starts, 4) : krylith_int64s(rows, 3),
            krylith_int64s(form == 1 ? rows : cols, 3), krylith_complex_floats(by_cols, 3, 1), 1,
            KRYLITH_ON_HOST, &A));
    }
    krylith_vector x = vector_of(device, krylith_complex_floats(ones, 2, 1));
    krylith_vector y = vector_of(device, krylith_complex_floats(image, 3, 1));
    REFUSED("x is 2 x 1; expected 3 x 1",
            krylith_multiply('N', krylith_real(1), A, x, krylith_real(0), y));
    REFUSED("op is 'Q'", krylith_multiply('Q', krylith_real(1), A, x, krylith_real(0), y));
    OK(krylith_multiply('c', (krylith_number){0, 1}, A, x, krylith_real(10), y));
    OK(krylith_vector_read(y, krylith_complex_floats(image, 3, 1)));
    CHECK(image[0] == 10 + I && image[1] == 10 + 3 * I && image[2] == 12);

    OK(krylith_matrix_entries(A, &count));
    CHECK(count == 3);
    REFUSED(
        "col_indices has 2 items",
        krylith_matrix_read_csr(A, krylith_int64s(read_offsets, 3), krylith_int32s(read_columns, 2),
                                krylith_complex_floats(values, 3, 1), 1));
    OK(krylith_matrix_read_csr(A, krylith_int64s(read_offsets, 3), krylith_int32s(read_columns, 3),
                               krylith_complex_floats(values, 3, 1), 1));
    CHECK(read_offsets[1] == 3 && read_columns[1] == 3 && values[1] == 2 * I);
    if (strcmp(format, "ell") == 0 || strcmp(format, "dense") == 0) {
        OK(krylith_matrix_pitch(A, &count));
        CHECK(count >= 2);
    } else {
        REFUSED("expected a dense or an ELL matrix", krylith_matrix_pitch(A, &count));
    }
    REFUSED("expected a solver", krylith_solve(A, x, y));
    OK(krylith_operator_free(&A));
    OK(krylith_vector_free(&x));
    OK(krylith_vector_free(&y));
}

/* The tridiagonal (-1, d, -1). */
static int stencil(void* data, char op, krylith_array x, krylith_array y) {
    const double d = *(double*)data, *in = x.data;
    if (op != 'N') return 7;
    for (int i = 0; i < order; ++i)
        ((double*)y.data)[i] =
            d * in[i] - (i > 0 ? in[i - 1] : 0) - (i + 1 < order ? in[i + 1] : 0);
    return 0;
}

static int stop_at_two(void* data, int64_t iterations, double residual) {
    *(double*)data = residual;
    return iterations == 2;
}

static void check_solve(krylith_operator solver, krylith_vector b, krylith_vector x, double d) {
    double u[order], image[order], squares = 0, residual = 1;
    int64_t outcome = -1;
    OK(krylith_vector_fill(x, krylith_real(0)));
    OK(krylith_solve(solver, b, x));
    OK(krylith_vector_read(x, krylith_doubles(u, order, 1)));
    stencil(&d, 'N', krylith_doubles(u, order, 1), krylith_doubles(image, order, 1));
    for (int i = 0; i < order; ++i) squares += (image[i] - 1) * (image[i] - 1);
    OK(krylith_solver_report(solver, 0, &outcome, NULL, &residual));
    CHECK(outcome == KRYLITH_CONVERGED && sqrt(squares / order) <= 1e-10 && residual <= 1e-10);
}

static krylith_operator tridiagonal_from_file(krylith_device device) {
    krylith_operator A = NULL;
    FILE* file = fopen("tridiagonal.mtx", "w");
    fprintf(file, "%%%%MatrixMarket matrix coordinate real general\n%d %d %d\n", order, order,
            entries);
    for (int i = 1; i <= order; ++i) fprintf(file, "%d %d 3\n", i, i);
    for (int i = 1; i < order; ++i) fprintf(file, "%d %d -1\n%d %d -1\n", i, i + 1, i + 1, i);
    fclose(file);
    OK(krylith_matrix_from_file(device, "auto", KRYLITH_DOUBLE, "tridiagonal.mtx", &A));
    remove("tridiagonal.mtx");
    return A;
}

static void test_solvers(krylith_device device) {
    const char* methods[] = {"cg",       "sr-cg", "fcg",   "block-cg", "minres",
                             "bicgstab", "idr",   "gmres", "fgmres",   "lsmr"};
    const char* preconditioners[] = {"jacobi", "block-jacobi", "chebyshev", "ilu0", "ic0",
                                     "fsai",   "amg",          "cholesky",  "lu"};
    double d = 3, values[entries], history[3], last = 0;
    int64_t upkeep = -1;
    const char* text = NULL;
    void* on_device = NULL;
    krylith_operator A = tridiagonal_from_file(device), M = NULL, solver = NULL;
    krylith_options options = NULL;
    krylith_vector b = NULL, x = NULL, fresh = NULL;
    OK(krylith_vector_create(device, KRYLITH_DOUBLE, order, 1, &b));
    OK(krylith_vector_create(device, KRYLITH_DOUBLE, order, 1, &x));
    OK(krylith_vector_fill(b, krylith_real(1)));
    OK(krylith_options_create(&options));
    REFUSED("the option is 'tol'", krylith_options_set(options, "tol", 1));
    OK(krylith_options_set(options, "rtol", 1e-10));
    OK(krylith_options_set_vectors(options, "near_null_space", b));

    for (int k = 0; k < 9; ++k) {
        OK(krylith_operator_free(&solver));
        OK(krylith_preconditioner_create(preconditioners[k], A, options, &M));
        OK(krylith_operator_describe(M, &text));
        CHECK(strstr(text, k == 6 ? "2 levels" : preconditioners[k]) != NULL);
        OK(krylith_solver_create(methods[k], A, M, options, &solver));
        OK(krylith_operator_free(&M));
        check_solve(solver, b, x, d);
    }
    for (int k = 0; k < entries; ++k) values[k] = k < order ? 5 : -1;
    fresh = vector_of(device, krylith_doubles(values, entries, 1));
    OK(krylith_vector_data(fresh, &on_device));
    OK(krylith_matrix_set_values(A, krylith_doubles(on_device, entries, 1), KRYLITH_ON_DEVICE));
    OK(krylith_operator_refresh(solver));
    check_solve(solver, b, x, 5);
    OK(krylith_operator_free(&solver));
    OK(krylith_solver_create("cg(pc=jacobi, guess_from=2)", A, NULL, options, &solver));
    for (int k = 0; k < order; ++k) values[k] = 4;
    OK(krylith_matrix_set_values(A, krylith_doubles(values, entries, 1), KRYLITH_ON_HOST));
    check_solve(solver, b, x, 4);
    OK(krylith_solver_upkeep(solver, &upkeep));
    CHECK(upkeep == KRYLITH_UPKEEP_REFRESHED);
    OK(krylith_operator_free(&solver));
    OK(krylith_operator_free(&A));

    OK(krylith_operator_from_callback(device, KRYLITH_DOUBLE, order, order, stencil, &d,
                                      KRYLITH_ON_HOST, &A));
    FAILS(KRYLITH_CALLBACK_FAILED, "returned 7",
          krylith_multiply('T', krylith_real(1), A, b, krylith_real(0), x));
    REFUSED("needs the entries of a matrix", krylith_preconditioner_create("jacobi", A, NULL, &M));
    OK(krylith_solver_create("cg", A, NULL, options, &solver));
    check_solve(solver, b, x, d);
    OK(krylith_operator_free(&solver));

    OK(krylith_options_set(options, "history", 1));
    OK(krylith_options_set_monitor(options, stop_at_two, &last));
    OK(krylith_solver_create("cg", A, NULL, options, &solver));
    OK(krylith_vector_fill(x, krylith_real(0)));
    FAILS(KRYLITH_NOT_CONVERGED, "stopped after 2", krylith_solve(solver, b, x));
    OK(krylith_solver_history(solver, 0, krylith_doubles(history, 3, 1)));
    CHECK(history[0] == 1 && history[2] == last && last < 1);
    REFUSED("column is 1", krylith_solver_report(solver, 1, NULL, NULL, NULL));
    OK(krylith_solver_residual_floor(solver, 0, &last));
    CHECK(last == 0);

    OK(krylith_operator_free(&solver));
    OK(krylith_options_free(&options));
    OK(krylith_options_create(&options));
    OK(krylith_options_set(options, "rtol", 1e-18));
    OK(krylith_options_set(options, "max_iterations", 10000));
    OK(krylith_solver_create("cg", A, NULL, options, &solver));
    FAILS(KRYLITH_NOT_CONVERGED, "below what rounding allows", krylith_solve(solver, b, x));
    OK(krylith_solver_residual_floor(solver, 0, &last));
    CHECK(last > 1e-18 && last < 1e-13);
    OK(krylith_solver_error_estimate(solver, 0, &last));
    CHECK(last > 0 && last < 1e-10);

    OK(krylith_operator_free(&A));
    OK(krylith_operator_free(&solver));
    OK(krylith_options_free(&options));
    OK(krylith_vector_free(&b));
    OK(krylith_vector_free(&x));
    OK(krylith_vector_free(&fresh));
}

static void test_configs(krylith_device device) {
    const char* text = NULL;
    const int32_t labels[] = {0, 1};
    int64_t loose = 0, tight = 0;
    krylith_operator A = tridiagonal_from_file(device), M = NULL, solver = NULL;
    krylith_options options = NULL;
    krylith_vector b = NULL, x = NULL;
    OK(krylith_vector_create(device, KRYLITH_DOUBLE, order, 1, &b));
    OK(krylith_vector_create(device, KRYLITH_DOUBLE, order, 1, &x));
    OK(krylith_vector_fill(b, krylith_real(1)));
    OK(krylith_solver_create("auto", A, NULL, NULL, &solver));
    OK(krylith_solver_config(solver, &text));
    CHECK(strcmp(text, "cg(pc=jacobi)") == 0);
    OK(krylith_solver_set(solver, "rtol", 1e-2));
    OK(krylith_solve(solver, b, x));
    OK(krylith_solver_report(solver, 0, NULL, &loose, NULL));
    OK(krylith_solver_set(solver, "rtol", 1e-10));
    check_solve(solver, b, x, 3);
    OK(krylith_solver_report(solver, 0, NULL, &tight, NULL));
    CHECK(loose < tight);
    REFUSED("the name is 'restart'", krylith_solver_set(solver, "restart", 3));
    OK(krylith_operator_free(&solver));

    OK(krylith_options_create(&options));
    REFUSED("the nearest is 'amg'", krylith_options_parse(options, "cg(pc=amgg)"));
    OK(krylith_options_parse(options, "gmres(pc=given(input=mine), restart=5)"));
    OK(krylith_options_set(options, "rtol", 1e-10));
    OK(krylith_preconditioner_create("ilu0(sweeps=0)", A, NULL, &M));
    OK(krylith_options_set_operator(options, "mine", M));
    OK(krylith_options_set_vectors(options, "spare", b));
    OK(krylith_options_set_labels(options, "unread", krylith_int32s(labels, 2)));
    REFUSED("the options hold the config", krylith_solver_create("cg", A, NULL, options, &solver));
    OK(krylith_solver_create("auto", A, NULL, options, &solver));
    check_solve(solver, b, x, 3);
    OK(krylith_solver_config(solver, &text));
    CHECK(strcmp(text, "gmres(pc=given(input=mine), rtol=1e-10, restart=5)") == 0);
    OK(krylith_solver_notes(solver, &text));
    CHECK(strstr(text, "spare was not used") != NULL &&
          strstr(text, "unread was not used") != NULL);

    OK(krylith_operator_free(&A));
    OK(krylith_operator_free(&M));
    OK(krylith_operator_free(&solver));
    OK(krylith_options_free(&options));
    OK(krylith_vector_free(&b));
    OK(krylith_vector_free(&x));
}

/* The eigenvalues of the tridiagonal (-1, 3, -1) are 3 - 2 cos(j pi / (order + 1)). */
static void test_eigenpairs(krylith_device device) {
    krylith_operator A = tridiagonal_from_file(device);
    krylith_options options = NULL;
    krylith_vector x = NULL;
    double values[2], u[2 * order], image[order], d = 3, residual = 1;
    const krylith_array room = krylith_doubles(values, 2, 1);
    int64_t outcome = -1;
    const char* text = NULL;
    OK(krylith_vector_create(device, KRYLITH_DOUBLE, order, 2, &x));
    REFUSED("smallest", krylith_eigenpairs("smallest", 0, A, NULL, NULL, NULL, x, room));
    REFUSED("values",
            krylith_eigenpairs("lowest", 0, A, NULL, NULL, NULL, x, krylith_doubles(values, 1, 1)));
    OK(krylith_eigenpairs("lowest", 0, A, NULL, NULL, NULL, x, room));
    CHECK(fabs(values[1] - 3 + 2 * cos(2 * acos(-1) / (order + 1))) < 1e-9);
    OK(krylith_vector_read(x, krylith_doubles(u, order, 2)));
    stencil(&d, 'N', krylith_doubles(u, order, 1), krylith_doubles(image, order, 1));
    for (int i = 0; i < order; ++i) CHECK(fabs(image[i] - values[0] * u[i]) < 2e-6);
    CHECK(fabs(u[order / 2]) > 0.08);
    OK(krylith_eigenpairs_report(A, 1, &outcome, NULL, &residual, NULL));
    CHECK(outcome == KRYLITH_CONVERGED && residual <= 1e-6);

    OK(krylith_options_create(&options));
    OK(krylith_options_parse(options, "none"));
    OK(krylith_options_set(options, "max_iterations", 2));
    FAILS(KRYLITH_NOT_CONVERGED, "iteration_limit",
          krylith_eigenpairs("highest", 0, A, NULL, NULL, options, x, room));
    OK(krylith_eigenpairs_notes(A, &text));
    CHECK(strstr(text, "config: none") != NULL);
    OK(krylith_options_free(&options));
    OK(krylith_vector_free(&x));
    OK(krylith_operator_free(&A));
}

void test_sparse(krylith_device device) {
    const char* formats[] = {"auto", "csr", "ell", "dense"};
    for (int k = 0; k < 12; ++k) test_products(device, formats[k % 4], k / 4);
    test_blocks(device);
    test_solvers(device);
    test_configs(device);
    test_eigenpairs(device);
}
