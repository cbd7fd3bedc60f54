
include(GoogleTest)

add_library(grille_test_support STATIC support/files.cpp support/mutate.cpp)
target_include_directories(grille_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(grille_test_support PRIVATE GRILLE_SHARED_DEFAULT="${PROJECT_SOURCE_DIR}/../shared")
target_link_libraries(grille_test_support PUBLIC grille_core GTest::gtest_main fmt::fmt)

add_library(grille_test_models STATIC support/random_mask.cpp support/tiny_model.cpp)
target_link_libraries(grille_test_models PUBLIC grille_mask grille_test_support)

add_custom_target(unit_tests)

# grille_tests(LAYER SOURCES ... [LINKS libraries...]) makes the program LAYER_tests.
function(grille_tests layer)
  cmake_parse_arguments(tests "" "" "SOURCES;LINKS" ${ARGN})
  add_executable(${layer}_tests ${tests_SOURCES})
  target_link_libraries(${layer}_tests PRIVATE $<TARGET_NAME_IF_EXISTS:grille_${layer}> grille_test_support ${tests_LINKS})
  # GoogleTest's macros take three times as long to compile when optimised.
  target_compile_options(${layer}_tests PRIVATE -O0)
  add_dependencies(unit_tests ${layer}_tests)
  gtest_discover_tests(${layer}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300)
endfunction()

set(folders core mask ops)
if(NOT GRILLE_ATTENTION_ONLY)
  list(APPEND folders io text model infer train audit report fuzz releases)

  # The fuzzer links this too, so it does without GoogleTest.
  add_library(grille_test_archive STATIC support/torch_archive.cpp)
  target_include_directories(grille_test_archive PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(grille_test_archive PRIVATE PkgConfig::libzip)
endif()
foreach(layer ${folders})
  add_subdirectory(${layer})
endforeach()
