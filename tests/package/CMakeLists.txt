# A project of a user's, against the installed package. scripts/test-install writes its sources from the docs.
cmake_minimum_required(VERSION 3.25)
project(app LANGUAGES CXX)

find_package(grille 0.1 REQUIRED)
file(GLOB examples example-*.cpp)
foreach(source ${examples})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE grille::grille)
endforeach()
