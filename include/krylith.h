/* Krylith for C99. docs/c-fortran.md is its manual.
 *
 * Every call returns a status, and a call that fails leaves the handle that it would have made as
 * it was. Arrays are column-major. Options of BLAS are its letters, in either case.
 *
 * The Fortran module is made from the declarations here: see bindings/fortran/generate.cmake. */
#ifndef KRYLITH_H
#define KRYLITH_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KRYLITH_API __attribute__((visibility("default")))
/* The argument may be NULL. */
#define KRYLITH_OPTIONAL

typedef int krylith_status;
enum {
    KRYLITH_OK = 0,
    KRYLITH_NOT_CONVERGED = 1,
    KRYLITH_BAD_INPUT = 2,
    KRYLITH_DEVICE_FAULT = 3,
    KRYLITH_OUT_OF_MEMORY = 4,
    KRYLITH_BAD_PIVOT = 5,
    KRYLITH_CALLBACK_FAILED = 6
};

typedef int krylith_scalar;
enum {
    KRYLITH_FLOAT = 1,
    KRYLITH_DOUBLE = 2,
    KRYLITH_COMPLEX_FLOAT = 3,
    KRYLITH_COMPLEX_DOUBLE = 4
};

/* Where the caller's arrays lie. */
typedef int krylith_memory;
enum { KRYLITH_ON_HOST = 0, KRYLITH_ON_DEVICE = 1 };

/* How a solve ended. */
enum {
    KRYLITH_CONVERGED = 0,
    KRYLITH_ITERATION_LIMIT = 1,
    KRYLITH_STAGNATION = 2,
    KRYLITH_BREAKDOWN = 3,
    KRYLITH_INDEFINITE_OPERATOR = 4,
    KRYLITH_INDEFINITE_PRECONDITIONER = 5,
    KRYLITH_NON_FINITE = 6,
    KRYLITH_STOPPED = 7,
    KRYLITH_LEAST_SQUARES = 8,
    KRYLITH_INCONSISTENT = 9
};

/* What a solve did about its own preconditioner, after its matrix got new values. */
enum {
    KRYLITH_UPKEEP_NONE = 0,
    KRYLITH_UPKEEP_KEPT = 1,
    KRYLITH_UPKEEP_REFRESHED = 2,
    KRYLITH_UPKEEP_REBUILT = 3,
    KRYLITH_UPKEEP_REFUSED = 4
};

/* A row or a column: counted from 0 here, and from 1 in Fortran. */
typedef int64_t krylith_position;

/* A coefficient, for any scalar type. */
typedef struct {
    double re, im;
} krylith_number;

/* The caller's scalars, with `ld` elements from one column to the next. An argument that is
 * declared const is only read. */
typedef struct {
    krylith_scalar scalar;
    void* data;
    int64_t rows, cols, ld;
} krylith_array;

/* The caller's signed indices, of 32 or 64 bits. */
typedef struct {
    int bits;
    void* data;
    int64_t count;
} krylith_indices;

#ifndef __cplusplus
static inline krylith_number krylith_real(double value) { return (krylith_number){value, 0}; }
static inline krylith_array krylith_floats(const float* data, int64_t rows, int64_t cols) {
    return (krylith_array){KRYLITH_FLOAT, (void*)data, rows, cols, rows};
}
static inline krylith_array krylith_doubles(const double* data, int64_t rows, int64_t cols) {
    return (krylith_array){KRYLITH_DOUBLE, (void*)data, rows, cols, rows};
}
static inline krylith_array krylith_complex_floats(const float _Complex* data, int64_t rows,
                                                   int64_t cols) {
    return (krylith_array){KRYLITH_COMPLEX_FLOAT, (void*)data, rows, cols, rows};
}
static inline krylith_array krylith_complex_doubles(const double _Complex* data, int64_t rows,
                                                    int64_t cols) {
    return (krylith_array){KRYLITH_COMPLEX_DOUBLE, (void*)data, rows, cols, rows};
}
static inline krylith_indices krylith_int32s(const int32_t* data, int64_t count) {
    return (krylith_indices){32, (void*)data, count};
}
static inline krylith_indices krylith_int64s(const int64_t* data, int64_t count) {
    return (krylith_indices){64, (void*)data, count};
}
#endif

/* Each handle keeps alive what it needs, so they may be freed in any order. A function that frees
 * one sets it to NULL, and takes one that is NULL already. */
typedef struct krylith_device_handle* krylith_device;
typedef struct krylith_vector_handle* krylith_vector;
/* A matrix in any format, a callback, a preconditioner or a solver. */
typedef struct krylith_operator_handle* krylith_operator;
typedef struct krylith_options_handle* krylith_options;
typedef struct krylith_config_handle* krylith_config;
typedef struct krylith_batch_handle* krylith_batch;

/* y = A x for op 'N', and A^H x for 'C'. Returns 0, or else ends the call that it serves. */
typedef int (*krylith_product)(void* data, char op, krylith_array x, krylith_array y);
/* Returns 0 to go on, and anything else to stop the solve. */
typedef int (*krylith_monitor)(void* data, int64_t iterations, double residual);

/* Errors: of the calling thread's last call that failed. */

KRYLITH_API const char* krylith_error_message(void);
KRYLITH_API krylith_status krylith_error_pivot(krylith_position* pivot);

/* Devices. `name` is "auto", "host", "cuda" or "cuda:N". A stream is a cudaStream_t. */

KRYLITH_API krylith_status krylith_device_open(const char* name, krylith_device* device);
KRYLITH_API krylith_status krylith_device_on_stream(int64_t ordinal, void* stream,
                                                    krylith_device* device);
/* The ordinal of the host is -1. The name lasts as long as the handle. */
KRYLITH_API krylith_status krylith_device_ordinal(krylith_device device, int64_t* ordinal);
KRYLITH_API krylith_status krylith_device_name(krylith_device device, const char** name);
KRYLITH_API krylith_status krylith_device_stream(krylith_device device, void** stream);
KRYLITH_API krylith_status krylith_device_synchronize(krylith_device device);
KRYLITH_API krylith_status krylith_device_free(krylith_device* device);

/* Multivectors, and views of them. */

/* Filled with zeros. */
KRYLITH_API krylith_status krylith_vector_create(krylith_device device, krylith_scalar scalar,
                                                 int64_t rows, int64_t cols, krylith_vector* x);
/* Uses the caller's memory on that device, which must outlive the handle. */
KRYLITH_API krylith_status krylith_vector_wrap(krylith_device device, krylith_array in_place,
                                               krylith_vector* x);
KRYLITH_API krylith_status krylith_vector_block(krylith_vector x, krylith_position row,
                                                krylith_position col, int64_t rows, int64_t cols,
                                                krylith_vector* block);
KRYLITH_API krylith_status krylith_vector_strided(krylith_vector x, krylith_position first,
                                                  int64_t count, int64_t step,
                                                  krylith_vector* part);
KRYLITH_API krylith_status krylith_vector_write(krylith_vector x, const krylith_array host);
KRYLITH_API krylith_status krylith_vector_read(krylith_vector x, krylith_array host);
KRYLITH_API krylith_status krylith_vector_fill(krylith_vector x, krylith_number value);
KRYLITH_API krylith_status krylith_vector_shape(krylith_vector x, int64_t* rows, int64_t* cols);
KRYLITH_API krylith_status krylith_vector_pitch(krylith_vector x, int64_t* pitch);
KRYLITH_API krylith_status krylith_vector_data(krylith_vector x, void** data);
KRYLITH_API krylith_status krylith_vector_free(krylith_vector* x);

/* Matrices. `format` is "auto", "tiles", "sliced", "csr", "ell" or "dense". `base` is the first
 * index, 0 or 1. */

KRYLITH_API krylith_status krylith_matrix_from_csr(krylith_device device, const char* format,
                                                   int64_t rows, int64_t cols,
                                                   const krylith_indices row_offsets,
                                                   const krylith_indices col_indices,
                                                   const krylith_array values, int base,
                                                   krylith_memory memory, krylith_operator* A);
KRYLITH_API krylith_status krylith_matrix_from_csc(krylith_device device, const char* format,
                                                   int64_t rows, int64_t cols,
                                                   const krylith_indices col_offsets,
                                                   const krylith_indices row_indices,
                                                   const krylith_array values, int base,
                                                   krylith_memory memory, krylith_operator* A);
KRYLITH_API krylith_status krylith_matrix_from_coo(krylith_device device, const char* format,
                                                   int64_t rows, int64_t cols,
                                                   const krylith_indices row_indices,
                                                   const krylith_indices col_indices,
                                                   const krylith_array values, int base,
                                                   krylith_memory memory, krylith_operator* A);
/* The indices count square blocks. Each block's values lie by rows, or with an `order` of 'C' in
 * place of 'R' by columns. */
KRYLITH_API krylith_status krylith_matrix_from_bsr(krylith_device device, const char* format,
                                                   int64_t rows, int64_t cols, int64_t block_size,
                                                   char order, const krylith_indices row_offsets,
                                                   const krylith_indices col_indices,
                                                   const krylith_array values, int base,
                                                   krylith_memory memory, krylith_operator* A);
KRYLITH_API krylith_status krylith_matrix_from_file(krylith_device device, const char* format,
                                                    krylith_scalar scalar, const char* path,
                                                    krylith_operator* A);
KRYLITH_API krylith_status krylith_matrix_convert(krylith_operator A, const char* format,
                                                  krylith_operator* converted);
/* As many values, and in the same order, as the matrix was made from. A sparse matrix from a file
   has the order of that file. */
KRYLITH_API krylith_status krylith_matrix_set_values(krylith_operator A, const krylith_array values,
                                                     krylith_memory memory);
KRYLITH_API krylith_status krylith_matrix_entries(krylith_operator A, int64_t* entries);
KRYLITH_API krylith_status krylith_matrix_block_size(krylith_operator A, int64_t* block_size);
/* To the host, sorted and without duplicates. */
KRYLITH_API krylith_status krylith_matrix_read_csr(krylith_operator A, krylith_indices row_offsets,
                                                   krylith_indices col_indices,
                                                   krylith_array values, int base);
/* Of a dense or an ELL matrix. */
KRYLITH_API krylith_status krylith_matrix_pitch(krylith_operator A, int64_t* pitch);

/* Filled with zeros. The other three take a dense matrix, however it was made. */
KRYLITH_API krylith_status krylith_dense_create(krylith_device device, krylith_scalar scalar,
                                                int64_t rows, int64_t cols, krylith_operator* A);
KRYLITH_API krylith_status krylith_dense_write(krylith_operator A, const krylith_array host);
KRYLITH_API krylith_status krylith_dense_read(krylith_operator A, krylith_array host);
KRYLITH_API krylith_status krylith_dense_view(krylith_operator A, krylith_vector* elements);

/* Any operator. */

/* `product` gets its arrays in `memory`; with those on a GPU, it works on the device's stream. */
KRYLITH_API krylith_status krylith_operator_from_callback(krylith_device device,
                                                          krylith_scalar scalar, int64_t rows,
                                                          int64_t cols, krylith_product product,
                                                          void* data, krylith_memory memory,
                                                          krylith_operator* A);
/* y = alpha op(A) x + beta y */
KRYLITH_API krylith_status krylith_multiply(char op, krylith_number alpha, krylith_operator A,
                                            krylith_vector x, krylith_number beta,
                                            krylith_vector y);
KRYLITH_API krylith_status krylith_operator_shape(krylith_operator A, int64_t* rows, int64_t* cols);
/* The text lasts until the next such call on this handle. */
KRYLITH_API krylith_status krylith_operator_describe(krylith_operator A, const char** text);
/* Brings a preconditioner, or a solver's, up to date with its matrix's values. */
KRYLITH_API krylith_status krylith_operator_refresh(krylith_operator A);
/* Of a factorization, or of a solver around one. The determinant is (real + i imag) exp(log_size).
 */
KRYLITH_API krylith_status krylith_operator_log_determinant(krylith_operator factors, double* real,
                                                            double* imag, double* log_size);
/* How many eigenvalues of a regular Hermitian matrix have each sign. */
KRYLITH_API krylith_status krylith_operator_inertia(krylith_operator factors, int64_t* positive,
                                                    int64_t* negative);
KRYLITH_API krylith_status krylith_operator_free(krylith_operator* A);

/* Options, by name. A solver or a preconditioner copies those that apply to it when it is made. */

KRYLITH_API krylith_status krylith_options_create(krylith_options* options);
/* A whole solver or preconditioner, such as "cg(pc=amg, rtol=1e-10)", for the name "auto" below. */
KRYLITH_API krylith_status krylith_options_parse(krylith_options options, const char* config);
/* One key, which is set wherever the config has it. */
KRYLITH_API krylith_status krylith_options_set(krylith_options options, const char* name,
                                               double value);
/* Inputs by name. Vectors are read when a solver is made, and labels at once. */
KRYLITH_API krylith_status krylith_options_set_vectors(krylith_options options, const char* name,
                                                       krylith_vector vectors);
KRYLITH_API krylith_status krylith_options_set_operator(krylith_options options, const char* name,
                                                        krylith_operator input);
KRYLITH_API krylith_status krylith_options_set_labels(krylith_options options, const char* name,
                                                      const krylith_indices labels);
KRYLITH_API krylith_status krylith_options_set_monitor(krylith_options options,
                                                       krylith_monitor monitor, void* data);
KRYLITH_API krylith_status krylith_options_free(krylith_options* options);

/* Preconditioners and solvers. `name` and `method` are a kind of docs/options.md, such as "amg" or
 * "cg", or the text of a config. "auto" stands for the options' config, or without one chooses. */

KRYLITH_API krylith_status krylith_preconditioner_create(const char* name, krylith_operator A,
                                                         KRYLITH_OPTIONAL krylith_options options,
                                                         krylith_operator* M);
KRYLITH_API krylith_status krylith_solver_create(const char* method, krylith_operator A,
                                                 KRYLITH_OPTIONAL krylith_operator preconditioner,
                                                 KRYLITH_OPTIONAL krylith_options options,
                                                 krylith_operator* solver);
/* Changes "rtol", "atol", "etol" or "max_iterations" for all later solves, without a new set-up. */
KRYLITH_API krylith_status krylith_solver_set(krylith_operator solver, const char* name,
                                              double value);
/* From the first guess in x. KRYLITH_NOT_CONVERGED unless each column has converged, or is a
 * least-squares solution. */
KRYLITH_API krylith_status krylith_solve(krylith_operator solver, krylith_vector b,
                                         krylith_vector x);
/* Of one column of the last solve. The residual is |b - Ax| / |b|. */
KRYLITH_API krylith_status krylith_solver_report(krylith_operator solver, krylith_position column,
                                                 KRYLITH_OPTIONAL int64_t* outcome,
                                                 KRYLITH_OPTIONAL int64_t* iterations,
                                                 KRYLITH_OPTIONAL double* residual);
/* The least relative residual that rounding allows, if the column stagnated for that cause; or 0.
 */
KRYLITH_API krylith_status krylith_solver_residual_floor(krylith_operator solver,
                                                         krylith_position column,
                                                         double* residual_floor);
/* An estimate of the relative error in that column of x; infinite where none was made. */
KRYLITH_API krylith_status krylith_solver_error_estimate(krylith_operator solver,
                                                         krylith_position column,
                                                         double* error_estimate);
/* Of the last solve: one of the constants that begin with KRYLITH_UPKEEP. */
KRYLITH_API krylith_status krylith_solver_upkeep(krylith_operator solver, int64_t* upkeep);
/* With the option "history": iterations + 1 doubles. */
KRYLITH_API krylith_status krylith_solver_history(krylith_operator solver, krylith_position column,
                                                  krylith_array residuals);
/* The config that the last solve ran, or that the first will start with. The text lasts until the
 * next call that gives a text for this handle. */
KRYLITH_API krylith_status krylith_solver_config(krylith_operator solver, const char** text);
/* Of the last solve, a line each: why it was chosen, what else was tried, and any warnings. */
KRYLITH_API krylith_status krylith_solver_notes(krylith_operator solver, const char** text);

/* Eigenpairs of A x = lambda M x, as docs/eigenvalues.md describes. `which` is "lowest", "highest",
 * "largest" or "nearest"; `shift` is 0 unless it is the last. As many are found as x has columns,
 * and those that are not zero are first guesses. `values` gets that many doubles, on the host. The
 * options give "rtol", "atol", "max_iterations", the preconditioner's config, and inputs.
 * KRYLITH_NOT_CONVERGED unless each pair has converged. */

KRYLITH_API krylith_status krylith_eigenpairs(const char* which, double shift, krylith_operator A,
                                              KRYLITH_OPTIONAL krylith_operator M,
                                              KRYLITH_OPTIONAL krylith_operator preconditioner,
                                              KRYLITH_OPTIONAL krylith_options options,
                                              krylith_vector x, krylith_array values);
/* Of one pair of A's last such call. The residual is |Ax - lambda M x| / |lambda M x|. */
KRYLITH_API krylith_status krylith_eigenpairs_report(krylith_operator A, krylith_position pair,
                                                     KRYLITH_OPTIONAL int64_t* outcome,
                                                     KRYLITH_OPTIONAL int64_t* iterations,
                                                     KRYLITH_OPTIONAL double* residual,
                                                     KRYLITH_OPTIONAL double* residual_floor);
/* Of the same, a line each: what was built, why, and any warnings. */
KRYLITH_API krylith_status krylith_eigenpairs_notes(krylith_operator A, const char** text);

/* Many small systems with one pattern, whose arrays lie on the host. `config` is "auto", "lu", or a
 * text such as "bicgstab(pc=jacobi, rtol=1e-10)"; docs/batches.md lists what it may name. */

KRYLITH_API krylith_status krylith_batch_create(krylith_device device, krylith_scalar scalar,
                                                const char* config, int64_t rows,
                                                const krylith_indices row_offsets,
                                                const krylith_indices col_indices, int base,
                                                krylith_batch* batch);
/* Each has a column for each system, and x holds the first guesses. KRYLITH_NOT_CONVERGED unless
 * all have converged. */
KRYLITH_API krylith_status krylith_batch_solve(krylith_batch batch, krylith_vector values,
                                               krylith_vector b, krylith_vector x);
/* Of one system of the last solve. `factored` is 1 if x came from LU, and else 0. */
KRYLITH_API krylith_status krylith_batch_report(krylith_batch batch, krylith_position system,
                                                KRYLITH_OPTIONAL int64_t* outcome,
                                                KRYLITH_OPTIONAL int64_t* iterations,
                                                KRYLITH_OPTIONAL double* residual,
                                                KRYLITH_OPTIONAL int64_t* factored);
/* `misses_target` is 1 if the system has converged as far as rounding allows, and the estimate of
 * the relative error in its x is still over the target. */
KRYLITH_API krylith_status krylith_batch_error_estimate(krylith_batch batch,
                                                        krylith_position system,
                                                        double* error_estimate,
                                                        KRYLITH_OPTIONAL int64_t* misses_target);
KRYLITH_API krylith_status krylith_batch_free(krylith_batch* batch);

#include "krylith/c/dense.h"

#ifdef __cplusplus
}
#endif
#endif
