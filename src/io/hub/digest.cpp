#include "io/hub/digest.h"

#include <fcntl.h>
#include <openssl/evp.h>

#include <array>
#include <memory>
#include <vector>

#include "io/descriptor.h"
#include "io/message.h"

namespace grille::io {

bool matches_etag(const std::filesystem::path& path, const std::string& etag) {
  const auto require = [&](int status) {
    if (status != 1) fail_in(path, "OpenSSL cannot compute its hash");
  };
  Descriptor file(path, O_RDONLY);
  const bool is_git_blob = etag.size() == 40;
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  require(EVP_DigestInit_ex(context.get(), is_git_blob ? EVP_sha1() : EVP_sha256(), nullptr));
  if (is_git_blob) {
    const std::string header = fmt::format("blob {}", file.size()) + '\0';
    require(EVP_DigestUpdate(context.get(), header.data(), header.size()));
  }
  std::vector<char> buffer(1 << 18);
  while (const size_t count = file.read(buffer))
    require(EVP_DigestUpdate(context.get(), buffer.data(), count));

  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned length = 0;
  require(EVP_DigestFinal_ex(context.get(), digest.data(), &length));
  std::string digits;
  for (const unsigned char byte : std::span(digest).first(length)) digits += fmt::format("{:02x}", byte);
  return digits == etag;
}

}  // namespace grille::io
