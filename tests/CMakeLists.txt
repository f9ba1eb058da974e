if(FXREDUCE_FUZZ)
  add_executable(fuzz_readers fuzz_readers.cpp)
  target_link_libraries(fuzz_readers PRIVATE harness_case)
  target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer)
  return()
endif()

find_package(Catch2 REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${sources})
target_include_directories(unit_tests PRIVATE unit)
target_compile_options(unit_tests PRIVATE -O0)
target_compile_definitions(unit_tests PRIVATE FXREDUCE_ROOT="${PROJECT_SOURCE_DIR}"
  FXREDUCE_PYTHON="${Python3_EXECUTABLE}")
target_link_libraries(unit_tests PRIVATE cli_workflows
  $<IF:$<TARGET_EXISTS:Catch2::Catch2WithMain>,Catch2::Catch2WithMain,Catch2::Catch2>)
add_test(NAME unit_tests COMMAND unit_tests)

# Compiled with the tests, though never linked, so that it cannot fall behind the readers.
add_library(fuzz_readers OBJECT fuzz_readers.cpp)
target_compile_options(fuzz_readers PRIVATE -O0)
target_link_libraries(fuzz_readers PRIVATE harness_case)
