# A program written against a release's headers must still compile and link.
file(GLOB programs CONFIGURE_DEPENDS */program.cpp)
foreach(source ${programs})
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME release)
  add_executable(release_${release} ${source})
  target_link_libraries(release_${release} PRIVATE grille::grille)
  target_compile_options(release_${release} PRIVATE -O0 -w)
endforeach()
