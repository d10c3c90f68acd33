# Click's element API, as the builtin engine offers it.
add_library(passgate_builtin_api INTERFACE)
target_include_directories(passgate_builtin_api INTERFACE include ${PROJECT_SOURCE_DIR})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
add_library(passgate_runtime OBJECT ${sources})
target_link_libraries(passgate_runtime PUBLIC passgate_builtin_api)

add_executable(passgate-engine main.cc)
target_link_libraries(passgate-engine PRIVATE passgate_runtime passgate_elements)
install(TARGETS passgate-engine DESTINATION bin)
