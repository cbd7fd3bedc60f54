#include "io/hub/settings.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "grille/io/file.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

namespace fs = std::filesystem;
using VariableNames = std::initializer_list<const char*>;

/// The first of these variables that is set and not empty.
std::string variable(VariableNames names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return {};
}

bool flag(VariableNames names) {
  return is_one_of(lower_case(variable(names)), "1 on yes true");
}

long seconds(const char* name, long usual) {
  constexpr int64_t day = 24 * 60 * 60;
  return std::clamp<int64_t>(parse_integer(variable({name})).value_or(usual), 1, day);
}

fs::path path_variable(VariableNames names, const fs::path& usual) {
  std::string path = variable(names);
  if (path.empty()) path = usual;
  if (path != "~" && !path.starts_with("~/")) return path;
  std::string home = variable({"HOME"});
  if (home.empty()) {
    const passwd* user = getpwuid(getuid());
    if (user != nullptr) home = user->pw_dir;
  }
  return home + path.substr(1);
}

std::string read_token(const fs::path& home) {
  if (flag({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return {};
  std::string token = variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  fs::path source = "HF_TOKEN";
  if (token.empty()) {
    source = path_variable({"HF_TOKEN_PATH"}, home / "token");
    if (access(source.c_str(), R_OK) == 0) token = read_file(source, 1 << 16);
  }
  token = std::string(trim(token));
  // It goes into a header, where a line break would start another.
  if (!std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; })) {
    fail_in(source, "the token holds a space or a character that no token has");
  }
  return token;
}

/// A wheel's libcurl knows only where the system that built it keeps them.
std::string system_certificates() {
  for (const char* file :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(file, R_OK) == 0) return file;
  }
  return {};
}

}  // namespace

HubSettings hub_settings_from_environment() {
  const fs::path home =
      path_variable({"HF_HOME"}, path_variable({"XDG_CACHE_HOME"}, "~/.cache") / "huggingface");
  HubSettings settings{.endpoint = variable({"HF_ENDPOINT"}),
                       .cache = path_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home / "hub"),
                       .token = read_token(home),
                       .certificates = variable({"CURL_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"}),
                       .offline = flag({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"})};
  if (settings.certificates.empty()) settings.certificates = system_certificates();
  settings.answer_seconds = seconds("HF_HUB_ETAG_TIMEOUT", settings.answer_seconds);
  settings.stall_seconds = seconds("HF_HUB_DOWNLOAD_TIMEOUT", settings.stall_seconds);
  if (settings.endpoint.empty()) settings.endpoint = "https://huggingface.co";
  while (settings.endpoint.ends_with('/')) settings.endpoint.pop_back();
  if (!settings.endpoint.starts_with("https://") && !settings.endpoint.starts_with("http://")) {
    fail("HF_ENDPOINT must start with https:// or http://");
  }
  return settings;
}

}  // namespace grille::io
