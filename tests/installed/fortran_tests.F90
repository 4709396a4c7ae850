! The same tests in each of the four kinds, with Fortran's own arithmetic as the oracle.
module tests_float
#define SCALAR real(kind(1e0))
#define CODE krylith_float
#include "fortran_kind.inc"
end module

module tests_double
#define SCALAR real(kind(1d0))
#define CODE krylith_double
#include "fortran_kind.inc"
end module

#define COMPLEX_KIND
module tests_complex_float
#define SCALAR complex(kind(1e0))
#define CODE krylith_complex_float
#include "fortran_kind.inc"
end module

module tests_complex_double
#define SCALAR complex(kind(1d0))
#define CODE krylith_complex_double
#include "fortran_kind.inc"
end module

program fortran_tests
  use krylith
  use tests_float, only: run_float => run
  use tests_double, only: run_double => run
  use tests_complex_float, only: run_complex_float => run
  use tests_complex_double, only: run_complex_double => run
  implicit none
  character(8) :: names(2) = ['host', 'auto']
  type(krylith_device) :: device
  integer :: k

  do k = 1, 2
    call krylith_device_open(names(k), device)
    call run_float(device)
    call run_double(device)
    call run_complex_float(device)
    call run_complex_double(device)
    call report()
    call krylith_device_free(device)
  end do

contains

  subroutine report()
    character(:), allocatable :: name
    call krylith_device_name(device, name)
    print '(2a)', 'passed on ', name
  end subroutine
end program
