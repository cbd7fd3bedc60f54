#include "support/torch_archive.h"

#include <zip.h>

#include <utility>

namespace grille::testing {

void write_torch_archive(const std::filesystem::path& path, std::string_view pickle,
                         std::string_view storage) {
  zip_t* archive = zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  for (const auto& [name, data] : {std::pair{"a/data.pkl", pickle}, {"a/data/0", storage}}) {
    const zip_int64_t index =
        zip_file_add(archive, name, zip_source_buffer(archive, data.data(), data.size(), 0), 0);
    zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
  }
  zip_close(archive);
}

}  // namespace grille::testing
