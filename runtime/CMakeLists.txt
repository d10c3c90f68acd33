# Click's element API, as the builtin engine offers it.
add_library(passgate_builtin_api INTERFACE)
target_include_directories(passgate_builtin_api INTERFACE include ${PROJECT_SOURCE_DIR})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_executable(passgate-engine ${sources})
target_link_libraries(passgate-engine PRIVATE passgate_builtin_api passgate_elements)
install(TARGETS passgate-engine DESTINATION bin)
