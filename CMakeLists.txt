cmake_minimum_required(VERSION 3.22)
project(passgate LANGUAGES CXX)

option(PASSGATE_TESTS "Build the C++ unit tests" OFF)
option(PASSGATE_PEERS "Link the packet benchmark to the peers' libraries that are installed" ON)
option(PASSGATE_SANITIZE "Build only the core, under ASan and UBSan" OFF)
option(PASSGATE_SANITIZE_THREADS "Build only the core and its tests of threads, under TSan" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_INSTALL_MESSAGE NEVER)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
add_compile_options(-Wall -Wextra)

if(PASSGATE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
elseif(PASSGATE_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
endif()

if(PASSGATE_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
endif()

# These are most of what the compiler reads in a file.
function(precompile_headers target)
  target_precompile_headers(${target} PRIVATE <algorithm> <atomic> <deque> <functional> <map> <memory> <mutex>
    <optional> <stdexcept> <string> <thread> <unordered_map> <vector> ${ARGN})
endfunction()

add_subdirectory(core)
if(NOT PASSGATE_SANITIZE AND NOT PASSGATE_SANITIZE_THREADS)
  add_subdirectory(elements)
  add_subdirectory(runtime)
  add_subdirectory(bench)
  install(DIRECTORY configs p4 topologies DESTINATION .)
endif()
