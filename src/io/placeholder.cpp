#include "offered/io/placeholder.h"

#include "offered/io/message.h"

namespace grille::io {

void refuse_lfs_pointer(const std::filesystem::path& path, std::string_view contents) {
  if (contents.size() <= 1024 && contents.starts_with("version https://git-lfs.github.com/spec/")) {
    fail_in(path, "this is a Git LFS pointer, not the file itself. Run `git lfs pull` in its repository.");
  }
}

void refuse_failed_download(const std::filesystem::path& path, std::string_view contents) {
  if (contents.empty()) fail_in(path, "the file is empty");
  for (const std::string_view start : {"<!DOCTYPE", "<!doctype", "<html"}) {
    if (contents.starts_with(start)) fail_in(path, "this is a web page. Download the raw file instead.");
  }
}

}  // namespace grille::io
