#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "io/hub/http.h"

namespace grille::io {

/// What the hub says about one file. Any part may be missing.
struct RemoteFile {
  std::string url;
  Response response;
  std::string commit;
  std::string etag;  // the hash of the contents, which names the blob in the cache
  std::optional<int64_t> size;

  bool exists() const;
  /// The model is there, as far as the answer tells, but this file is not.
  bool is_absent() const;
};

/// Asks once, without fetching the file.
RemoteFile ask_about(HttpClient& client, const std::string& url);

/// What went wrong with an answer, and the way out.
std::string explain(const Response& response);

/// Whether `text` is `length` lower-case hexadecimal digits.
bool is_hash(std::string_view text, size_t length);

}  // namespace grille::io
