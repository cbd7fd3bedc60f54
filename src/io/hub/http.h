#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "io/hub/settings.h"

namespace grille::io {

struct Response {
  long status = 0;
  std::map<std::string, std::string> headers;  // names in lower case
  std::string failure;                         // why the exchange broke off; empty if it did not

  /// Empty if it is absent.
  std::string header(const std::string& name) const;
  bool succeeded() const { return failure.empty() && status / 100 == 2; }
  /// The hub answered, but only that it is overloaded or limiting requests.
  bool is_busy() const { return failure.empty() && (status == 408 || status == 429 || status / 100 == 5); }
  /// Whether the same request could do better in a moment.
  bool may_pass() const { return !failure.empty() || is_busy(); }
};

struct Request {
  std::string url;
  int64_t first_byte = 0;
  /// Takes the body of a 2xx answer, piece by piece, and may throw. Without it the request is a HEAD.
  std::function<void(const Response&, std::string_view)> on_body;
  /// Sees each redirect, and returns whether to follow it. Without it, all are followed.
  std::function<bool(const Response&)> on_redirect;
};

/// Talks to the hub, over one connection where it can. Only the endpoint's own origin gets the token.
class HttpClient {
 public:
  explicit HttpClient(HubSettings settings);

  Response send(const Request& request);

 private:
  Response exchange(const std::string& url, const Request& request);

  HubSettings settings_;
  std::unique_ptr<void, void (*)(void*)> handle_;
};

/// `text` as one part of a URL's path.
std::string escape_url_part(std::string_view text);

}  // namespace grille::io
