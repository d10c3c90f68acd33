# Builds the given sources as lib/ENGINE/passgate.uo, which `require(passgate)` finds through CLICKPATH.
function(add_click_package engine binary)
  set(target passgate_${engine})
  set(directory ${CMAKE_CURRENT_BINARY_DIR}/${engine})
  set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  cmake_path(GET binary PARENT_PATH bin)
  cmake_path(GET bin PARENT_PATH prefix)

  add_library(${target} MODULE ${ARGN} ${here}/click_package.cc)
  target_link_libraries(${target} PRIVATE passgate_core)
  target_include_directories(${target} SYSTEM PRIVATE ${prefix}/include)
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME passgate SUFFIX .uo LIBRARY_OUTPUT_DIRECTORY ${directory}
    EXPORT_COMPILE_COMMANDS OFF) # clang-tidy checks each source once, against the builtin headers

  # FastClick's headers hold inline code for the instruction sets that it was configured with.
  file(STRINGS ${prefix}/share/click/pkg-config.mk settings REGEX "^CLICK(CPP|CXX)FLAGS *=")
  string(REGEX MATCHALL " -[mfDI][^ ;]+" flags "${settings}")
  list(TRANSFORM flags STRIP)
  target_compile_options(${target} PRIVATE ${flags} "SHELL:-include \"${here}/click_package.hh\"")

  # A package fits only the build of Click that it was compiled for. The definition recompiles it for a new
  # one, and the record lets the command line refuse any other.
  file(SHA256 ${binary} digest)
  target_compile_definitions(${target} PRIVATE CLICK_USERLEVEL HAVE_CONFIG_H PASSGATE_BUILT_FOR=${digest})
  file(CONFIGURE OUTPUT ${directory}/wanted.sha256 CONTENT "${digest}  ${binary}\n")
  add_custom_command(TARGET ${target} POST_BUILD VERBATIM
    COMMAND ${CMAKE_COMMAND} -E copy ${directory}/wanted.sha256 ${directory}/built-for.sha256)

  install(TARGETS ${target} DESTINATION lib/${engine})
  install(FILES ${directory}/built-for.sha256 DESTINATION lib/${engine})
endfunction()
