! The body of a module, for the type SCALAR, which Krylith knows as CODE.
  use, intrinsic :: iso_fortran_env, only: int64
  use krylith
  implicit none
  private
  public :: run

  integer, parameter :: n = 5
  SCALAR :: a(n, n), b(n, n), c(n, n), eye(n, n), lower(n, n), definite(n, n), two
  logical :: below(n, n)
  type(krylith_device) :: device
  type(krylith_config) :: config
  ! Copies of a routine's three operands on the device, and their first columns.
  type(krylith_vector) :: va, vb, vc, xb, xc

contains

  subroutine run(given)
    type(krylith_device), intent(in) :: given
    integer :: i, j
    device = given
    do concurrent(i=1:n, j=1:n)
      below(i, j) = i >= j
      eye(i, j) = merge(1, 0, i == j)
      a(i, j) = cmplx(sin(1.0*i*j + i), cos(2.0*i + j))
      b(i, j) = cmplx(cos(1.0*i*j - j), sin(3.0*i - j))
    end do
    two = cmplx(2, 1)
    lower = merge(a, 0*a, below) + 3*eye
    definite = matmul(a, adjoint(a)) + n*eye
    call krylith_vector_create(device, CODE, n, n, va)
    call krylith_vector_create(device, CODE, n, int(n, int64), vb)
    call krylith_vector_create(device, CODE, n, n, vc)
    call krylith_vector_block(vb, 1, 1, n, 1, xb)
    call krylith_vector_block(vc, 1, 1, n, 1, xc)
    call krylith_config_create(config)
    call krylith_config_add_device(config, device, 2_int64**32)
    call krylith_config_set_tile(config, 2)
    call test_vectors()
    call test_products()
    call test_factors()
    call test_sparse()
    call test_eigenpairs()
    call test_batch()
    call krylith_config_free(config)
    call krylith_vector_free(va)
    call krylith_vector_free(vb)
    call krylith_vector_free(vc)
    call krylith_vector_free(xb)
    call krylith_vector_free(xc)
  end subroutine

  SCALAR elemental function conj(x)
    SCALAR, intent(in) :: x
#ifdef COMPLEX_KIND
    conj = conjg(x)
#else
    conj = x
#endif
  end function

  pure function adjoint(x)
    SCALAR, intent(in) :: x(n, n)
    SCALAR :: adjoint(n, n)
    adjoint = conj(transpose(x))
  end function

  subroutine check(what, holds)
    character(*), intent(in) :: what
    logical, intent(in) :: holds
    if (holds) return
    print '(2a, i0, 2a)', what, ' failed for scalar ', CODE, '; last error: ', krylith_error_message()
    error stop
  end subroutine

  logical function near(x, y)
    SCALAR, intent(in) :: x(:, :), y(:, :)
    near = all(abs(x - y) <= 300*epsilon(abs(two))*maxval(abs(y)))
  end function

  ! Sets the operands: the output, on the host in c and on the device, starts as b.
  subroutine start(first)
    SCALAR, intent(in) :: first(n, n)
    c = b
    call krylith_vector_write(va, first)
    call krylith_vector_write(vb, b)
    call krylith_vector_write(vc, b)
  end subroutine

  subroutine expect(what, expected)
    character(*), intent(in) :: what
    SCALAR, intent(in) :: expected(n, n)
    SCALAR :: on_device(n, n)
    call krylith_vector_read(vc, on_device)
    call check(what//' on the device', near(on_device, expected))
    call check(what//' on host arrays', near(c, expected))
  end subroutine

  subroutine expect_column(what, expected)
    character(*), intent(in) :: what
    SCALAR, intent(in) :: expected(n)
    ! A row is a section with gaps.
    call krylith_vector_read(xc, c(2, :))
    call check(what, near(c(2:2, :), reshape(expected, [1, n])))
    call krylith_vector_write(xc, b(:, 1))
  end subroutine

  subroutine test_vectors()
    SCALAR :: x(n), total
    type(krylith_vector) :: odd, own
    double precision :: size
    integer :: place, status
    call start(a)
    x = b(:, 1)
    call krylith_blas_dot(xb, xc, total)
    call check('dot', abs(total - sum(x*x)) < 1e-5)
    call krylith_blas_dotc(xb, xc, total)
    call check('dotc', abs(total - sum(abs(x)**2)) < 1e-5)
    call krylith_vector_strided(xb, 2, 2, 2, odd)
    call krylith_blas_nrm2(odd, size)
    call check('nrm2', abs(size - norm2(abs(x(2::2)))) < 1e-5)
    call krylith_blas_asum(odd, size)
    call check('asum', abs(size - sum(abs(real(x(2::2))) + abs(x(2::2) - real(x(2::2))))) < 1e-5)
    call krylith_vector_free(odd)
    call krylith_blas_iamax(xb, place)
    call check('iamax', place == maxloc(abs(real(x)) + abs(x - real(x)), 1))
    call krylith_blas_scal(two, xc)
    call krylith_blas_axpy(3, xb, xc)
    call expect_column('scal and axpy', (two + 3)*x)
    call krylith_vector_fill(xc, 7.0)
    call krylith_blas_swap(xb, xc)
    call expect_column('swap', x)
    call krylith_blas_copy(xb, xc)
    call expect_column('copy', 7 + 0*x)

    call start(definite)
    call krylith_blas_gemv('T', two, va, xb, 1, xc)
    call expect_column('gemv', two*matmul(x, definite) + x)
    call krylith_blas_hemv('Upper', 1, va, xb, 0, xc)
    call expect_column('hemv', matmul(definite, x))
    call start(a + transpose(a))
    call krylith_blas_symv('L', 1, va, xb, 0, xc)
    call expect_column('symv', matmul(a + transpose(a), x))
    call start(lower)
    call krylith_vector_write(xc, matmul(lower, x))
    call krylith_blas_trsv('L', 'N', 'N', va, xc)
    call expect_column('trsv', x)
    call krylith_blas_ger(two, xb, xb, vc)
    call krylith_blas_gerc(1, xb, xb, vc)
    call expect_column('ger and gerc', x + two*x*x(1) + x*conj(x(1)))

    call krylith_vector_wrap(device, c(1::2, :), own, status)
    call check('a section cannot be wrapped', status == krylith_bad_input)
    call krylith_vector_fill(own, 1, status)
    call check('a null handle', status == krylith_bad_input .and. index(krylith_error_message(), 'NULL') > 0)
  end subroutine

  subroutine test_products()
    SCALAR :: symmetric(n, n)
    symmetric = a + transpose(a)
    call start(a)
    call krylith_blas_gemm('C', 'T', two, va, vb, 3, vc)
    call krylith_tiled_gemm(config, 'C', 'T', two, a, b, 3, c)
    call expect('gemm', two*matmul(adjoint(a), transpose(b)) + 3*b)
    call start(merge(symmetric, b, below))
    call krylith_blas_symm('R', 'L', 1, va, vb, 0, vc)
    call krylith_tiled_symm(config, 'R', 'L', 1, merge(symmetric, b, below), b, 0, c)
    call expect('symm', matmul(b, symmetric))
    call krylith_tiled_spmm(config, 'R', 'L', 1, pack(symmetric, below), b, 1, c)
    call check('spmm', near(c, 2*matmul(b, symmetric)))
    call start(definite)
    call krylith_blas_hemm('L', 'U', two, va, vb, 1, vc)
    call krylith_tiled_hemm(config, 'L', 'U', two, definite, b, 1, c)
    call expect('hemm', two*matmul(definite, b) + b)
    call start(a)
    call krylith_blas_syrk('L', 'T', two, va, 0, vc)
    call krylith_tiled_syrk(config, 'L', 'T', two, a, 0, c)
    call expect('syrk', merge(two*matmul(transpose(a), a), b, below))
    call krylith_tiled_syrkx(config, 'L', 'T', 1, a, 3*a, 0, c)
    call check('syrkx', near(c, merge(3*matmul(transpose(a), a), b, below)))
    call krylith_blas_herk('L', 'N', 2, va, 0, vc)
    call krylith_tiled_herk(config, 'L', 'N', 2, a, 0, c)
    call expect('herk', merge(2*matmul(a, adjoint(a)), b, below))
    call krylith_tiled_herkx(config, 'L', 'N', 1, a, 3*a, 0, c)
    call check('herkx', near(c, merge(3*matmul(a, adjoint(a)), b, below)))
    call krylith_blas_syr2k('L', 'N', 1, va, vb, 0, vc)
    call krylith_tiled_syr2k(config, 'L', 'N', 1, a, b, 0, c)
    call expect('syr2k', merge(matmul(a, transpose(b)) + matmul(b, transpose(a)), b, below))
    call krylith_blas_her2k('L', 'N', two, va, vb, 0, vc)
    call krylith_tiled_her2k(config, 'L', 'N', two, a, b, 0, c)
    call expect('her2k', merge(two*matmul(a, adjoint(b)) + conj(two)*matmul(b, adjoint(a)), b, below))
    call start(lower)
    call krylith_blas_trmm('R', 'L', 'C', 'N', two, va, vc)
    call krylith_tiled_trmm(config, 'R', 'L', 'C', 'N', two, lower, c)
    call expect('trmm', two*matmul(b, adjoint(lower)))
    call krylith_blas_trsm('R', 'L', 'C', 'N', 1, va, vc)
    call krylith_tiled_trsm(config, 'R', 'L', 'C', 'N', 1, lower, c)
    call expect('trsm', two*b)
  end subroutine

  subroutine start_system(matrix, factors)
    SCALAR, intent(in) :: matrix(n, n)
    SCALAR, intent(out) :: factors(n, n)
    call start(matrix)
    factors = matrix
    c = matmul(matrix, b)
    call krylith_vector_write(vc, c)
  end subroutine

  subroutine test_factors()
    SCALAR :: factors(n, n), whole(2*n, n)
    integer :: pivots(n), status, place
    integer(int64) :: wide(n)
    call start_system(definite(n:1:-1, :), factors)
    call krylith_blas_gesv(va, pivots, vc)
    call krylith_tiled_gesv(config, factors, wide, c)
    call expect('gesv', b)
    call check('pivots count from 1', pivots(1) == n .and. all(pivots == wide))
    call start_system(definite(n:1:-1, :), factors)
    call krylith_blas_getrf(va, wide)
    call krylith_blas_getrs('N', va, wide, vc)
    whole = 9
    whole(1::2, :) = factors
    call krylith_tiled_getrf(config, whole(1::2, :), pivots)
    call krylith_tiled_getrs(config, 'N', whole(1::2, :), pivots, c)
    call expect('getrf and getrs', b)
    call check('the gaps of a section', all(whole(2::2, :) == 9))
    call start_system(definite, factors)
    call krylith_blas_posv('U', va, vc)
    call krylith_tiled_posv(config, 'U', factors, c)
    call expect('posv', b)
    call start_system(definite, factors)
    call krylith_blas_potrf('L', va)
    call krylith_blas_potrs('L', va, vc)
    call krylith_tiled_potrf(config, 'L', factors)
    call krylith_tiled_potrs(config, 'L', factors, c)
    call expect('potrf and potrs', b)
    factors = eye
    factors(3, 3) = -1
    call krylith_tiled_potrf(config, 'L', factors, status)
    call krylith_error_pivot(place)
    call check('a bad pivot', status == krylith_bad_pivot .and. place == 3)
  end subroutine

  subroutine product(op, x, y)
    character, intent(in) :: op
    SCALAR, intent(in) :: x(:, :)
    SCALAR, intent(out) :: y(:, :)
    y = matmul(merge(lower, adjoint(lower), op == 'N'), x)
  end subroutine

  logical function only_once(iterations, residual)
    integer, intent(in) :: iterations
    double precision, intent(in) :: residual
    only_once = iterations < 1 .or. residual > 1
  end function

  subroutine test_sparse()
    type(krylith_operator) :: S, F, solver
    type(krylith_options) :: options
    integer :: i, j, status, outcome, offsets(n + 1), columns(n*n)
    SCALAR :: values(n*n)
    call start(a)
    call krylith_matrix_from_bsr(device, 'auto', n, n, n, 'C', [1, 2], [1], reshape(a, [n*n]), S)
    call krylith_matrix_read_csr(S, offsets, columns, values)
    call check('from_bsr', all(values == reshape(transpose(a), [n*n])))
    call krylith_operator_free(S)
    call krylith_matrix_from_coo(device, 'ell', n, n, pack(spread([(i, i=1, n)], 2, n), below), &
      pack(spread([(j, j=1, n)], 1, n), below), pack(a, below), S)
    call krylith_matrix_set_values(S, pack(lower, below))
    call krylith_matrix_read_csr(S, offsets, columns, values)
    call check('read_csr', all(offsets(:3) == [1, 2, 4]) .and. columns(3) == 2 .and. values(2) == lower(2, 1))
    call krylith_operator_from_callback(device, two, n, n, product, F)
    call krylith_multiply('C', two, S, vb, 0, vc)
    call krylith_multiply('C', 1, F, vb, 1, vc)
    c = (two + 1)*matmul(adjoint(lower), b)
    call expect('multiply', c)

    call krylith_options_create(options)
    call krylith_options_set(options, 'rtol', 30*epsilon(abs(two)))
    call krylith_solver_create('gmres', F, solver, options=options)
    call krylith_vector_write(vb, matmul(lower, b))
    call krylith_solve(solver, vb, vc)
    c = b
    call expect('solve', b)
    call krylith_operator_free(solver)
    call krylith_options_set_monitor(options, only_once)
    call krylith_solver_create('gmres', S, solver, options=options)
    call krylith_vector_fill(vc, 0)
    call krylith_solve(solver, vb, vc, status)
    call krylith_solver_report(solver, n, outcome)
    call check('a monitor', status == krylith_not_converged .and. outcome == krylith_stopped)
    call krylith_options_free(options)
    call krylith_operator_free(solver)
    call krylith_operator_free(S)
    call krylith_operator_free(F)
  end subroutine

  subroutine test_eigenpairs()
    type(krylith_operator) :: S
    double precision :: values(n)
    integer :: i
    definite = (definite + adjoint(definite))/2
    call krylith_matrix_from_bsr(device, 'auto', n, n, n, 'C', [1, 2], [1], reshape(definite, [n*n]), S)
    call krylith_eigenpairs('lowest', 0d0, S, vc, values)
    call krylith_vector_read(vc, c)
    call check('eigenpairs', near(matmul(c*spread([(real(values(i), kind(two)), i=1, n)], 1, n), adjoint(c)), definite))
    call krylith_operator_free(S)
  end subroutine

  ! Column k of a is the diagonal of system k.
  subroutine test_batch()
    type(krylith_batch) :: batch
    integer :: i, outcome
    call krylith_batch_create(device, CODE, 'gmres(pc=jacobi)', n, [(i, i=1, n + 1)], [(i, i=1, n)], batch)
    call krylith_vector_write(va, a + 3)
    call krylith_vector_write(vb, b)
    call krylith_vector_fill(vc, 0)
    call krylith_batch_solve(batch, va, vb, vc)
    call krylith_vector_read(vc, c)
    call krylith_batch_report(batch, n, outcome)
    if (outcome /= krylith_converged .or. maxval(abs(c - b/(a + 3))) > 1e-5) error stop 'batch'
    call krylith_batch_free(batch)
  end subroutine
#undef SCALAR
#undef CODE
