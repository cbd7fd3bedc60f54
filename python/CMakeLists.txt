execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# Both modules use one copy of the attention layers, so that they share its types, threads and SIMD target.
# It links libgomp dynamically, and no RUNPATH leads to a system folder, so PyTorch's threads are shared too.
add_library(grille_attention SHARED bindings/attention_library.cpp)
target_link_libraries(grille_attention PRIVATE grille_ops)
set_property(TARGET grille_attention PROPERTY LINK_LIBRARY_OVERRIDE WHOLE_ARCHIVE,grille_core,grille_mask,grille_kernels,grille_ops)

# grille_module(NAME SOURCES ...)
function(grille_module name)
  list(TRANSFORM ARGN PREPEND bindings/)
  nanobind_add_module(${name} NB_SUPPRESS_WARNINGS STABLE_ABI ${ARGN})
  target_link_libraries(${name} PRIVATE grille_attention)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_options(${name} PRIVATE LINKER:--exclude-libs,ALL)
endfunction()

grille_module(_core attention.cpp core_module.cpp masks.cpp pack.cpp)
target_compile_definitions(_core PRIVATE GRILLE_VERSION="${PROJECT_VERSION}")
grille_module(_engine audit.cpp check.cpp data.cpp encoders.cpp engine_module.cpp model.cpp observer.cpp train.cpp)
target_link_libraries(_engine PRIVATE grille::grille)

set(modules grille_attention _core _engine)
set_target_properties(${modules} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
foreach(runtime nanobind-static nanobind-static-abi3)
  if(TARGET ${runtime})
    set_target_properties(${runtime} PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
    target_compile_options(${runtime} PRIVATE -w)
  endif()
endforeach()

if(SKBUILD)
  install(TARGETS ${modules} LIBRARY DESTINATION grille)
  install(TARGETS grille RUNTIME DESTINATION grille_program)
else()
  set_target_properties(${modules} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/grille)
  # What pip would install beside the program, so that it reads Parquet and renders chats here too.
  set(helpers read-arrow render-chat)
  set(helper_modules _json_lines _chat_template)
  foreach(helper module IN ZIP_LISTS helpers helper_modules)
    file(GENERATE OUTPUT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/grille-${helper}
         CONTENT "#!${Python_EXECUTABLE}\nimport sys\nsys.path[0] = '${CMAKE_CURRENT_SOURCE_DIR}'\nfrom grille.engine.${module} import main\nsys.exit(main())\n"
         FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  endforeach()
endif()
