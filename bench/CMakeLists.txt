add_executable(passgate-bench-replay replay.cc)
target_link_libraries(passgate-bench-replay PRIVATE passgate_core)
install(TARGETS passgate-bench-replay DESTINATION bin)

file(GLOB sources CONFIGURE_DEPENDS packets/*.cc)
add_executable(passgate-bench-packets ${sources})
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
target_link_libraries(passgate-bench-packets PRIVATE passgate_core OpenSSL::Crypto)
install(TARGETS passgate-bench-packets DESTINATION bin)

# Peers are optional, and nothing but this program links to them.
function(use_peer name library header)
  find_library(${name}_LIBRARY ${library})
  find_path(${name}_INCLUDE ${header})
  if(${name}_LIBRARY AND ${name}_INCLUDE)
    target_compile_definitions(passgate-bench-packets PRIVATE HAVE_${name}=1)
    target_include_directories(passgate-bench-packets SYSTEM PRIVATE ${${name}_INCLUDE})
    target_link_libraries(passgate-bench-packets PRIVATE ${${name}_LIBRARY})
  endif()
endfunction()
use_peer(IPSEC_MB IPSec_MB intel-ipsec-mb.h)
use_peer(NETTLE nettle nettle/umac.h)

add_subdirectory(load)
