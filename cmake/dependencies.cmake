# Everything comes from the system; packages.txt lists Debian's names.
find_package(OpenMP REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PNG REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc i18n)

# Debian's CMake config for libzip is broken, and SentencePiece and libcsv have none.
find_package(PkgConfig REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(sentencepiece REQUIRED IMPORTED_TARGET sentencepiece)
pkg_check_modules(tomlplusplus REQUIRED IMPORTED_TARGET tomlplusplus)
pkg_search_module(mpi IMPORTED_TARGET ompi-c mpi-c)
find_library(CSV_LIBRARY csv REQUIRED)
