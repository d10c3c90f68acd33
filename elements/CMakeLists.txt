# The same sources are built once for the builtin engine, and once for each upstream engine that is installed.
include(${PROJECT_SOURCE_DIR}/cmake/FindUpstream.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/ClickPackage.cmake)

file(GLOB sources CONFIGURE_DEPENDS *.cc)

# Objects, because a linker would drop from an archive the elements that only a config names.
add_library(passgate_elements OBJECT ${sources})
target_compile_definitions(passgate_elements PRIVATE PASSGATE_PACKAGE=1)
target_link_libraries(passgate_elements PUBLIC passgate_core passgate_builtin_api)
precompile_headers(passgate_elements <fstream>)

foreach(engine click fastclick)
  find_upstream(${engine} binary)
  if(binary)
    add_click_package(${engine} "${binary}" ${sources})
  endif()
endforeach()
