#include "io/hub/http.h"

#include <curl/curl.h>

#include <exception>

#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

constexpr int max_redirects = 10;
constexpr size_t max_headers = 1000;

struct Transfer {
  CURL* handle;
  const Request& request;
  Response response;
  std::exception_ptr exception;  // it may not unwind through libcurl
};

/// "scheme://host:port", or an empty string for a malformed URL.
std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return {};
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_DEFAULT_PORT);
    const std::unique_ptr<char, void (*)(void*)> owned(text, curl_free);
    return lower_case(text != nullptr ? text : "");
  };
  return part(CURLUPART_SCHEME) + "://" + part(CURLUPART_HOST) + ":" + part(CURLUPART_PORT);
}

size_t take_header(char* data, size_t /*one*/, size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  auto& headers = transfer.response.headers;
  const std::string_view line(data, size);
  const size_t colon = line.find(':');
  if (line.starts_with("HTTP/")) {
    headers.clear();  // those so far were a proxy's, or an interim answer's
  } else if (colon != std::string_view::npos) {
    headers[lower_case(line.substr(0, colon))] = trim(line.substr(colon + 1));
  }
  return headers.size() > max_headers ? 0 : size;
}

size_t take_body(char* data, size_t /*one*/, size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  curl_easy_getinfo(transfer.handle, CURLINFO_RESPONSE_CODE, &transfer.response.status);
  if (!transfer.response.succeeded() || !transfer.request.on_body) return size;
  try {
    transfer.request.on_body(transfer.response, {data, size});
  } catch (...) {
    transfer.exception = std::current_exception();
    return 0;
  }
  return size;
}

CURL* new_handle() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURL* handle = started == CURLE_OK ? curl_easy_init() : nullptr;
  if (handle == nullptr) fail("libcurl cannot start");
  return handle;
}

}  // namespace

std::string Response::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

HttpClient::HttpClient(HubSettings settings)
    : settings_(std::move(settings)), handle_(new_handle(), curl_easy_cleanup) {}

Response HttpClient::exchange(const std::string& url, const Request& request) {
  CURL* handle = handle_.get();
  const std::string origin = origin_of(url);
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(nullptr, "Accept-Encoding: identity"), curl_slist_free_all);
  const auto add_header = [&](const std::string& line) { curl_slist_append(headers.get(), line.c_str()); };
  if (!settings_.token.empty() && !origin.empty() && origin == origin_of(settings_.endpoint)) {
    add_header("Authorization: Bearer " + settings_.token);
  }
  if (request.first_byte > 0) add_header(fmt::format("Range: bytes={}-", request.first_byte));

  Transfer transfer{handle, request};
  curl_easy_reset(handle);
  curl_easy_setopt(handle, CURLOPT_URL, url.c_str());
#if LIBCURL_VERSION_NUM >= 0x075500
  curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
#else
  curl_easy_setopt(handle, CURLOPT_PROTOCOLS, long{CURLPROTO_HTTP | CURLPROTO_HTTPS});
#endif
  curl_easy_setopt(handle, CURLOPT_USERAGENT, "grille");
  curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, take_header);
  curl_easy_setopt(handle, CURLOPT_HEADERDATA, &transfer);
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_body);
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, std::min(settings_.answer_seconds, 30L));
  if (!settings_.certificates.empty())
    curl_easy_setopt(handle, CURLOPT_CAINFO, settings_.certificates.c_str());
  if (request.on_body) {
    curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, 512L * 1024);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, settings_.stall_seconds);
  } else {
    curl_easy_setopt(handle, CURLOPT_NOBODY, 1L);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT, settings_.answer_seconds);
  }

  const CURLcode code = curl_easy_perform(handle);
  if (transfer.exception) std::rethrow_exception(transfer.exception);
  curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &transfer.response.status);
  // Only the origin is named, since the rest of a URL may hold a password or a signature.
  if (code != CURLE_OK) transfer.response.failure = fmt::format("{}: {}", origin, curl_easy_strerror(code));
  return std::move(transfer.response);
}

// Redirects are followed here, because the hub describes a file in the headers of the redirect itself.
Response HttpClient::send(const Request& request) {
  std::string url = request.url;
  for (int redirects = 0; redirects <= max_redirects; ++redirects) {
    Response response = exchange(url, request);
    const char* next = nullptr;
    curl_easy_getinfo(handle_.get(), CURLINFO_REDIRECT_URL, &next);
    if (!response.failure.empty() || next == nullptr) return response;
    if (request.on_redirect && !request.on_redirect(response)) return response;
    if (origin_of(url).starts_with("https:") && !origin_of(next).starts_with("https:")) {
      return {.failure = "a redirect leads away from HTTPS"};
    }
    url = next;
  }
  return {.failure = "too many redirects"};
}

std::string escape_url_part(std::string_view text) {
  std::string escaped;
  for (const unsigned char c : text) {
    const bool plain = (c < 0x80 && std::isalnum(c) != 0) || c == '-' || c == '_' || c == '.';
    escaped += plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return escaped;
}

}  // namespace grille::io
