/* Part of krylith.h: BLAS and LAPACK, as docs/dense.md describes them. */
#ifndef KRYLITH_H
#error "include <krylith.h>"
#endif

/* On multivectors and views of one device. */

KRYLITH_API krylith_status krylith_blas_dot(krylith_vector x, krylith_vector y,
                                            krylith_number* sum);
KRYLITH_API krylith_status krylith_blas_dotc(krylith_vector x, krylith_vector y,
                                             krylith_number* sum);
KRYLITH_API krylith_status krylith_blas_nrm2(krylith_vector x, double* norm);
KRYLITH_API krylith_status krylith_blas_asum(krylith_vector x, double* sum);
KRYLITH_API krylith_status krylith_blas_iamax(krylith_vector x, krylith_position* place);
KRYLITH_API krylith_status krylith_blas_swap(krylith_vector x, krylith_vector y);
KRYLITH_API krylith_status krylith_blas_copy(krylith_vector x, krylith_vector y);
KRYLITH_API krylith_status krylith_blas_scal(krylith_number alpha, krylith_vector x);
KRYLITH_API krylith_status krylith_blas_axpy(krylith_number alpha, krylith_vector x,
                                             krylith_vector y);
KRYLITH_API krylith_status krylith_blas_gemv(char op, krylith_number alpha, krylith_vector A,
                                             krylith_vector x, krylith_number beta,
                                             krylith_vector y);
KRYLITH_API krylith_status krylith_blas_ger(krylith_number alpha, krylith_vector x,
                                            krylith_vector y, krylith_vector A);
KRYLITH_API krylith_status krylith_blas_gerc(krylith_number alpha, krylith_vector x,
                                             krylith_vector y, krylith_vector A);
KRYLITH_API krylith_status krylith_blas_symv(char uplo, krylith_number alpha, krylith_vector A,
                                             krylith_vector x, krylith_number beta,
                                             krylith_vector y);
KRYLITH_API krylith_status krylith_blas_hemv(char uplo, krylith_number alpha, krylith_vector A,
                                             krylith_vector x, krylith_number beta,
                                             krylith_vector y);
KRYLITH_API krylith_status krylith_blas_trsv(char uplo, char op, char diag, krylith_vector A,
                                             krylith_vector x);
KRYLITH_API krylith_status krylith_blas_gemm(char op_a, char op_b, krylith_number alpha,
                                             krylith_vector A, krylith_vector B,
                                             krylith_number beta, krylith_vector C);
KRYLITH_API krylith_status krylith_blas_symm(char side, char uplo, krylith_number alpha,
                                             krylith_vector A, krylith_vector B,
                                             krylith_number beta, krylith_vector C);
KRYLITH_API krylith_status krylith_blas_hemm(char side, char uplo, krylith_number alpha,
                                             krylith_vector A, krylith_vector B,
                                             krylith_number beta, krylith_vector C);
KRYLITH_API krylith_status krylith_blas_syrk(char uplo, char op, krylith_number alpha,
                                             krylith_vector A, krylith_number beta,
                                             krylith_vector C);
KRYLITH_API krylith_status krylith_blas_herk(char uplo, char op, krylith_number alpha,
                                             krylith_vector A, krylith_number beta,
                                             krylith_vector C);
KRYLITH_API krylith_status krylith_blas_syr2k(char uplo, char op, krylith_number alpha,
                                              krylith_vector A, krylith_vector B,
                                              krylith_number beta, krylith_vector C);
KRYLITH_API krylith_status krylith_blas_her2k(char uplo, char op, krylith_number alpha,
                                              krylith_vector A, krylith_vector B,
                                              krylith_number beta, krylith_vector C);
KRYLITH_API krylith_status krylith_blas_trmm(char side, char uplo, char op, char diag,
                                             krylith_number alpha, krylith_vector A,
                                             krylith_vector B);
KRYLITH_API krylith_status krylith_blas_trsm(char side, char uplo, char op, char diag,
                                             krylith_number alpha, krylith_vector A,
                                             krylith_vector B);
KRYLITH_API krylith_status krylith_blas_potrf(char uplo, krylith_vector A);
KRYLITH_API krylith_status krylith_blas_potrs(char uplo, krylith_vector A, krylith_vector B);
KRYLITH_API krylith_status krylith_blas_posv(char uplo, krylith_vector A, krylith_vector B);
/* The pivots are on the host, one for each row or column, whichever are fewer. */
KRYLITH_API krylith_status krylith_blas_getrf(krylith_vector A, krylith_indices pivots, int base);
KRYLITH_API krylith_status krylith_blas_getrs(char op, krylith_vector A,
                                              const krylith_indices pivots, int base,
                                              krylith_vector B);
KRYLITH_API krylith_status krylith_blas_gesv(krylith_vector A, krylith_indices pivots, int base,
                                             krylith_vector B);

/* On arrays in host memory, which stream through the devices of a configuration. */

KRYLITH_API krylith_status krylith_config_create(krylith_config* config);
/* Without any, the first GPU or else the host. A cap of 0 is the default one. */
KRYLITH_API krylith_status krylith_config_add_device(krylith_config config, krylith_device device,
                                                     int64_t cap_bytes);
KRYLITH_API krylith_status krylith_config_set_tile(krylith_config config, int64_t tile);
KRYLITH_API krylith_status krylith_config_set_timeline(krylith_config config, const char* path);
KRYLITH_API krylith_status krylith_config_free(krylith_config* config);

KRYLITH_API krylith_status krylith_tiled_gemm(krylith_config config, char op_a, char op_b,
                                              krylith_number alpha, const krylith_array A,
                                              const krylith_array B, krylith_number beta,
                                              krylith_array C);
KRYLITH_API krylith_status krylith_tiled_symm(krylith_config config, char side, char uplo,
                                              krylith_number alpha, const krylith_array A,
                                              const krylith_array B, krylith_number beta,
                                              krylith_array C);
KRYLITH_API krylith_status krylith_tiled_hemm(krylith_config config, char side, char uplo,
                                              krylith_number alpha, const krylith_array A,
                                              const krylith_array B, krylith_number beta,
                                              krylith_array C);
KRYLITH_API krylith_status krylith_tiled_syrk(krylith_config config, char uplo, char op,
                                              krylith_number alpha, const krylith_array A,
                                              krylith_number beta, krylith_array C);
KRYLITH_API krylith_status krylith_tiled_herk(krylith_config config, char uplo, char op,
                                              krylith_number alpha, const krylith_array A,
                                              krylith_number beta, krylith_array C);
KRYLITH_API krylith_status krylith_tiled_syr2k(krylith_config config, char uplo, char op,
                                               krylith_number alpha, const krylith_array A,
                                               const krylith_array B, krylith_number beta,
                                               krylith_array C);
KRYLITH_API krylith_status krylith_tiled_her2k(krylith_config config, char uplo, char op,
                                               krylith_number alpha, const krylith_array A,
                                               const krylith_array B, krylith_number beta,
                                               krylith_array C);
KRYLITH_API krylith_status krylith_tiled_trmm(krylith_config config, char side, char uplo, char op,
                                              char diag, krylith_number alpha,
                                              const krylith_array A, krylith_array B);
KRYLITH_API krylith_status krylith_tiled_trsm(krylith_config config, char side, char uplo, char op,
                                              char diag, krylith_number alpha,
                                              const krylith_array A, krylith_array B);
KRYLITH_API krylith_status krylith_tiled_potrf(krylith_config config, char uplo, krylith_array A);
KRYLITH_API krylith_status krylith_tiled_potrs(krylith_config config, char uplo,
                                               const krylith_array A, krylith_array B);
KRYLITH_API krylith_status krylith_tiled_posv(krylith_config config, char uplo, krylith_array A,
                                              krylith_array B);
KRYLITH_API krylith_status krylith_tiled_syrkx(krylith_config config, char uplo, char op,
                                               krylith_number alpha, const krylith_array A,
                                               const krylith_array B, krylith_number beta,
                                               krylith_array C);
KRYLITH_API krylith_status krylith_tiled_herkx(krylith_config config, char uplo, char op,
                                               krylith_number alpha, const krylith_array A,
                                               const krylith_array B, krylith_number beta,
                                               krylith_array C);
KRYLITH_API krylith_status krylith_tiled_spmm(krylith_config config, char side, char uplo,
                                              krylith_number alpha, const krylith_array packed,
                                              const krylith_array B, krylith_number beta,
                                              krylith_array C);
KRYLITH_API krylith_status krylith_tiled_getrf(krylith_config config, krylith_array A,
                                               krylith_indices pivots, int base);
KRYLITH_API krylith_status krylith_tiled_getrs(krylith_config config, char op,
                                               const krylith_array A, const krylith_indices pivots,
                                               int base, krylith_array B);
KRYLITH_API krylith_status krylith_tiled_gesv(krylith_config config, krylith_array A,
                                              krylith_indices pivots, int base, krylith_array B);
