! Solves a tridiagonal system from CSR arrays, on the GPU if there is one.
program quick_start
  use krylith
  implicit none
  integer :: offsets(4) = [1, 3, 6, 8], columns(7) = [1, 2, 1, 2, 3, 2, 3], iterations
  double precision :: values(7) = [4, -1, -1, 4, -1, -1, 4], load(3) = [2, 4, 10], u(3)
  type(krylith_device) :: device
  type(krylith_vector) :: b, x
  type(krylith_operator) :: A, M, solver

  call krylith_device_open('auto', device)
  call krylith_matrix_from_csr(device, 'auto', 3, 3, offsets, columns, values, A)
  call krylith_vector_create(device, krylith_double, 3, 1, b)
  call krylith_vector_create(device, krylith_double, 3, 1, x)
  call krylith_vector_write(b, load)
  call krylith_preconditioner_create('jacobi', A, M)
  call krylith_solver_create('cg', A, solver, preconditioner=M)
  call krylith_solve(solver, b, x)
  call krylith_vector_read(x, u)
  call krylith_solver_report(solver, 1, iterations=iterations)
  print '(a, 3f8.4, a, i0, a)', 'x =', u, ' in ', iterations, ' iterations'

  call krylith_operator_free(solver)
  call krylith_operator_free(M)
  call krylith_operator_free(A)
  call krylith_vector_free(x)
  call krylith_vector_free(b)
  call krylith_device_free(device)
  if (.not. all(abs(u - [1, 2, 3]) < 1d-6)) error stop 'wrong solution'
end program
