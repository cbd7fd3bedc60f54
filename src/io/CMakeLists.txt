# Debian 12's shared libarchive needs a newer glibc than Ubuntu 22.04 has, though only for what writes archives.
set(archive PkgConfig::libarchive)
if(GRILLE_PORTABLE)
  set(archive -l:libarchive.a zstd lzma bz2)
endif()

grille_layer(io
  SOURCES descriptor.cpp file.cpp json_file.cpp key_reader.cpp mapped_file.cpp message.cpp model_files.cpp npy.cpp
          python_helper.cpp strided.cpp strings.cpp
          checkpoint/llama2c.cpp checkpoint/llama2c_bin.cpp checkpoint/llama2c_pt.cpp checkpoint/pickle.cpp
          checkpoint/pickle_globals.cpp checkpoint/safetensors.cpp checkpoint/torch_file.cpp
          checkpoint/legacy_archive.cpp checkpoint/weights.cpp checkpoint/zip_archive.cpp
          data/answer_rows.cpp data/columns.cpp data/data_file.cpp data/encoding.cpp data/format.cpp data/gold_labels.cpp data/gold_targets.cpp data/conll.cpp
          data/header.cpp data/json_rows.cpp data/label_names.cpp
          data/records.cpp data/source.cpp data/table.cpp data/tagged_file.cpp input/input.cpp input/shards.cpp
          hub/cache.cpp digest.cpp hub/download.cpp file_lock.cpp hub/http.cpp hub/remote_file.cpp
          hub/repository.cpp hub/retry.cpp hub/settings.cpp
  USES core
  LINKS nlohmann_json::nlohmann_json ICU::uc ICU::i18n ${archive} ZLIB::ZLIB PkgConfig::libzip CURL::libcurl OpenSSL::Crypto ${CSV_LIBRARY})
