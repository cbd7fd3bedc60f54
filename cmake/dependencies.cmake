# Everything comes from the system. The installed package reads this file too.
set(grille_missing "")

# grille_need(DEBIAN_PACKAGE VARIABLE) notes the package unless the variable says that it was found.
macro(grille_need package found)
  if(NOT ${found})
    list(APPEND grille_missing ${package})
  endif()
endmacro()

macro(grille_find package name)
  find_package(${name} QUIET ${ARGN})
  grille_need(${package} ${name}_FOUND)
endmacro()

grille_find(g++ OpenMP COMPONENTS CXX)
grille_find(libfmt-dev fmt)
grille_find(libhwy-dev hwy)
grille_find(nlohmann-json3-dev nlohmann_json)

if(NOT GRILLE_ATTENTION_ONLY)
  grille_find(libcurl4-openssl-dev CURL)
  grille_find(libssl-dev OpenSSL COMPONENTS Crypto)
  grille_find(libpng-dev PNG)
  grille_find(zlib1g-dev ZLIB)
  grille_find(libicu-dev ICU COMPONENTS uc i18n)

  # Debian's CMake config for libzip is broken, and SentencePiece and libcsv have none.
  grille_find(pkgconf PkgConfig)
  if(PkgConfig_FOUND)
    pkg_check_modules(libarchive QUIET IMPORTED_TARGET libarchive)
    pkg_check_modules(libzip QUIET IMPORTED_TARGET libzip)
    pkg_check_modules(sentencepiece QUIET IMPORTED_TARGET sentencepiece)
    pkg_check_modules(tomlplusplus QUIET IMPORTED_TARGET tomlplusplus)
    pkg_search_module(mpi QUIET IMPORTED_TARGET ompi-c mpi-c)
  endif()
  grille_need(libarchive-dev libarchive_FOUND)
  grille_need(libzip-dev libzip_FOUND)
  grille_need(libsentencepiece-dev sentencepiece_FOUND)
  grille_need(libtomlplusplus-dev tomlplusplus_FOUND)
  find_library(CSV_LIBRARY csv)
  grille_need(libcsv-dev CSV_LIBRARY)
endif()

# Only grille's own programs need these.
if(NOT CMAKE_FIND_PACKAGE_NAME)
  if(NOT GRILLE_ATTENTION_ONLY)
    grille_find(libcli11-dev CLI11)
  endif()
  if(GRILLE_TESTS)
    grille_find(libgtest-dev GTest)
  endif()
  if(GRILLE_PYTHON OR SKBUILD)
    grille_find(python3-dev Python 3.10 COMPONENTS Interpreter Development.Module)
  endif()
endif()

if(grille_missing)
  list(JOIN grille_missing " " grille_missing)
  string(CONCAT grille_NOT_FOUND_MESSAGE "grille needs system libraries that are missing. On Debian or Ubuntu, run:\n"
                                         "  sudo apt-get install ${grille_missing}\n")
endif()
