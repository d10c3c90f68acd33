add_executable(passgate-bench-load main.cc)
target_link_libraries(passgate-bench-load PRIVATE passgate_core)
install(TARGETS passgate-bench-load DESTINATION bin)
