# With PASSGATE_FUZZ, a libFuzzer program for each target. Otherwise one program that only replays inputs.
file(GLOB targets CONFIGURE_DEPENDS *_fuzz.cc)
set(shared harness.cc frames.cc sandbox.cc)

function(link_fuzz_program name)
  target_link_libraries(${name} PRIVATE passgate_runtime passgate_elements)
  # sandbox.cc stands in for these.
  foreach(call socket if_nametoindex mmap posix_fallocate)
    target_link_options(${name} PRIVATE LINKER:--wrap=${call})
  endforeach()
endfunction()

if(PASSGATE_FUZZ)
  add_library(passgate_fuzz OBJECT ${shared} libfuzzer.cc)
  target_link_libraries(passgate_fuzz PUBLIC passgate_core)
  # The engine reads the harness's clock, while libFuzzer keeps the system's.
  foreach(library passgate_runtime passgate_elements)
    target_compile_definitions(${library} PUBLIC clock_gettime=passgate_fuzz_clock)
  endforeach()
  foreach(source ${targets})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    link_fuzz_program(${name})
    target_link_libraries(${name} PRIVATE passgate_fuzz -fsanitize=fuzzer)
  endforeach()
else()
  add_executable(fuzz_replay ${shared} ${targets} replay.cc)
  link_fuzz_program(fuzz_replay)
  # It runs for a moment, so what counts is the time to compile it. clang-tidy needs each file's own command.
  target_compile_options(fuzz_replay PRIVATE -O0)
  if(NOT CMAKE_BINARY_DIR MATCHES "/lint$")
    set_target_properties(fuzz_replay PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()
endif()
