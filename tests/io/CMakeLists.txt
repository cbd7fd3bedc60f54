grille_tests(io
  SOURCES bad_files.cpp checkpoint_test.cpp data_file_test.cpp file_test.cpp json_test.cpp key_reader_test.cpp labels_test.cpp
          message_test.cpp model_files_test.cpp npy_test.cpp
  LINKS grille_test_archive nlohmann_json::nlohmann_json)

# The Python tests run this.
add_executable(io_probe probe.cpp)
target_link_libraries(io_probe PRIVATE grille_io nlohmann_json::nlohmann_json)
target_compile_options(io_probe PRIVATE -O0)
