
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# The module links libgomp dynamically and has no RUNPATH, so that it shares PyTorch's threads and C++ library.
nanobind_add_module(_core NB_SUPPRESS_WARNINGS 
  bindings/attention.cpp bindings/audit.cpp bindings/check.cpp bindings/data.cpp bindings/masks.cpp bindings/model.cpp bindings/module.cpp
  bindings/observer.cpp bindings/train.cpp)
target_link_libraries(_core PRIVATE grille::grille)
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(_core PRIVATE GRILLE_VERSION="${PROJECT_VERSION}")
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(_core PROPERTIES SKIP_BUILD_RPATH ON)
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)

target_compile_options(nanobind-static PRIVATE -w)

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION grille)
  install(TARGETS grille RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/grille)
  # What pip would install beside the program, so that it reads Parquet here too.
  file(GENERATE OUTPUT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/grille-read-arrow
       CONTENT "#!${Python_EXECUTABLE}\nimport sys\nsys.path[0] = '${CMAKE_CURRENT_SOURCE_DIR}'\nfrom grille._arrow import main\nsys.exit(main())\n"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
endif()
