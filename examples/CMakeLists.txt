# Each example is also a test: it checks its own result, and exits with 0 only if that is right.
function(krylith_example name source)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE krylith::krylith)
  target_compile_options(example_${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1>)
  add_test(NAME example_${name} COMMAND example_${name})
endfunction()

krylith_example(csr_arrays csr_arrays.cpp)

# The README's C++ is compiled as it stands there.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md)
file(READ ${PROJECT_SOURCE_DIR}/README.md readme)
string(REGEX MATCH "```cpp\n([^`]*)```" block "${readme}")
set(code "${CMAKE_MATCH_1}")
file(CONFIGURE OUTPUT readme.cpp CONTENT "@code@" @ONLY)
krylith_example(readme ${CMAKE_CURRENT_BINARY_DIR}/readme.cpp)
