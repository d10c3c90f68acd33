add_executable(passgate-bench-replay replay.cc)
target_link_libraries(passgate-bench-replay PRIVATE passgate_core)
install(TARGETS passgate-bench-replay DESTINATION bin)
