#include "io/hub/remote_file.h"

#include "io/hub/retry.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

std::string bare_etag(std::string etag) {
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  return etag;
}

}  // namespace

bool is_hash(std::string_view text, size_t length) {
  return text.size() == length && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool RemoteFile::exists() const {
  return response.succeeded() || (response.failure.empty() && response.status / 100 == 3 && size);
}

bool RemoteFile::is_absent() const {
  // Mirrors send a 404 with no code.
  const std::string code = response.header("x-error-code");
  return response.failure.empty() && response.status == 404 && (code.empty() || code == "EntryNotFound");
}

RemoteFile ask_about(HttpClient& client, const std::string& url, Question question) {
  RemoteFile file{url};
  // The first answer to give each fact is the hub's. A storage server further on has etags of its own.
  const auto learn = [&](const Response& response) {
    const std::string commit = response.header("x-repo-commit");
    if (file.commit.empty() && is_hash(commit, 40)) file.commit = commit;
    if (file.etag.empty()) file.etag = bare_etag(response.header("x-linked-etag"));
    if (!file.size) file.size = parse_integer(response.header("x-linked-size"));
    return file.commit.empty() || (question == Question::everything && (file.etag.empty() || !file.size));
  };
  file.response = client.send({.url = url, .on_redirect = learn});
  learn(file.response);
  if (file.response.succeeded()) {
    if (file.etag.empty()) file.etag = bare_etag(file.response.header("etag"));
    if (!file.size) file.size = parse_integer(file.response.header("content-length"));
  }
  return file;
}

std::string explain(const Response& response) {
  if (!response.failure.empty())
    return fmt::format("the connection to the hub failed ({}).", response.failure);
  const std::string code = response.header("x-error-code");
  const long status = response.status;
  if (code == "GatedRepo") {
    return fmt::format(
        "the model is gated (HTTP {}). Accept its terms on the hub, and set HF_TOKEN to a token "
        "that has not expired.",
        status);
  }
  if (code == "RevisionNotFound") return fmt::format("the hub has no such revision (HTTP {}).", status);
  if (status == 401) {
    return "the hub refused access (HTTP 401). Check the name; a private model needs HF_TOKEN. If your token "
           "has expired, renew it or remove it: a public model needs none.";
  }
  if (status == 403)
    return "the hub refused access (HTTP 403). Check the name; a private model needs a valid HF_TOKEN.";
  if (status == 404) return "not found on the hub (HTTP 404). Check the name.";
  if (status == 429) {
    const std::optional<int64_t> wait = wait_asked_by(response);
    return fmt::format("the hub is limiting requests (HTTP 429). Try again {}, or set HF_TOKEN.",
                       wait ? fmt::format("in {} seconds", *wait) : "later");
  }
  if (response.is_busy()) return fmt::format("the hub is failing (HTTP {}). Try again later.", status);
  return fmt::format("the answer (HTTP {}) does not describe a hub file. Check HF_ENDPOINT and any proxy.",
                     status);
}

}  // namespace grille::io
