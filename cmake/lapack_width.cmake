# Sets `wide_lapack` to a message where the enclosing project has FindLAPACK look for 64-bit integers.
# Both widths have the same symbols, so one program cannot link the two. Also installed.
set(wide_lapack "")
if(BLA_SIZEOF_INTEGER EQUAL 8 OR BLA_VENDOR MATCHES "[iI][lL][pP]64")
  set(wide_lapack "Krylith needs a BLAS and LAPACK with 32-bit integers, and BLA_SIZEOF_INTEGER or BLA_VENDOR asks for 64")
endif()
