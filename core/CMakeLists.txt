find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
find_package(PkgConfig REQUIRED)
pkg_check_modules(GMP REQUIRED IMPORTED_TARGET GLOBAL gmp gmpxx)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
set(tests ${sources})
list(FILTER sources EXCLUDE REGEX "_test\\.cc$")
list(FILTER tests INCLUDE REGEX "_test\\.cc$")

if(PASSGATE_SANITIZE_THREADS)
  list(FILTER tests INCLUDE REGEX "threads_test\\.cc$")
  list(FILTER sources EXCLUDE REGEX "/core/lan/") # which runs on one thread
endif()

add_library(passgate_core STATIC ${sources})
target_include_directories(passgate_core PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(passgate_core PUBLIC OpenSSL::Crypto PkgConfig::GMP)
precompile_headers(passgate_core)
# Inside a Click package, calls within the core need not go through the dynamic linker.
set_target_properties(passgate_core PROPERTIES CXX_VISIBILITY_PRESET hidden)

if(PASSGATE_TESTS)
  add_executable(core_tests EXCLUDE_FROM_ALL ${tests})
  target_link_libraries(core_tests PRIVATE passgate_core GTest::gtest_main)
  target_compile_definitions(core_tests PRIVATE PASSGATE_SANITIZED=$<BOOL:${PASSGATE_SANITIZE}>)

  # The library is optimised. The tests would take longer to optimise than to run.
  target_compile_options(core_tests PRIVATE -Og)
  precompile_headers(core_tests <gtest/gtest.h> <random> <thread>)
  include(GoogleTest)
  gtest_discover_tests(core_tests DISCOVERY_MODE PRE_TEST)
endif()
