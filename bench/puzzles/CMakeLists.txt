add_executable(passgate-bench-puzzles main.cc)
target_link_libraries(passgate-bench-puzzles PRIVATE passgate_core)
install(TARGETS passgate-bench-puzzles DESTINATION bin)
