cmake_minimum_required(VERSION 3.25)
project(grille VERSION 0.1.0 LANGUAGES CXX)

option(GRILLE_TESTS "Build the tests and benchmarks" OFF)
option(GRILLE_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Options left out of a designated initializer keep their defaults, which is the point of them.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -fno-semantic-interposition)
if(GRILLE_WERROR)
  add_compile_options(-Werror)
endif()

include(cmake/dependencies.cmake)
include(cmake/layers.cmake)

foreach(layer core mask kernels ops io text model infer report cli)
  add_subdirectory(src/${layer})
endforeach()
add_subdirectory(examples)

if(GRILLE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
