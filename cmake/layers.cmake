# Programs link `grille::grille`, which holds every layer.
add_library(grille_all INTERFACE)
add_library(grille::grille ALIAS grille_all)

# grille_layer(NAME SOURCES ... [USES layers...] [LINKS libraries...]) makes the library grille_NAME.
function(grille_layer name)
  cmake_parse_arguments(layer "" "" "SOURCES;USES;LINKS" ${ARGN})
  list(TRANSFORM layer_USES PREPEND grille_)
  add_library(grille_${name} STATIC ${layer_SOURCES})
  target_compile_features(grille_${name} PUBLIC cxx_std_20)
  target_include_directories(grille_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                   $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
                                            PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(grille_${name} PUBLIC ${layer_USES} PRIVATE fmt::fmt ${layer_LINKS})
  target_link_libraries(grille_all INTERFACE grille_${name})
endfunction()
