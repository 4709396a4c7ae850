! The newest parts of the language that the module needs.
program probe
  use, intrinsic :: iso_c_binding
  real(c_double), target :: a(2) = 0
  if (.not. c_associated(address(a))) error stop
contains
  type(c_ptr) function address(array)
    real(c_double), intent(in), target :: array(..)
    address = c_null_ptr
    if (is_contiguous(array) .and. rank(array) == 1) address = c_loc(array)
  end function
end program
