#include "offered/io/digest.h"

#include <fcntl.h>
#include <openssl/evp.h>

#include <array>
#include <memory>
#include <vector>

#include "offered/io/message.h"

namespace grille::io {
namespace {

/// Of `start`, and then of the file if there is one.
std::string hash_of(const EVP_MD* kind, std::string_view start, const Descriptor* file) {
  const auto require = [](int status) {
    if (status != 1) fail("OpenSSL cannot compute a hash");
  };
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  require(EVP_DigestInit_ex(context.get(), kind, nullptr));
  require(EVP_DigestUpdate(context.get(), start.data(), start.size()));
  std::vector<char> buffer(1 << 18);
  for (int64_t done = 0; file != nullptr;) {
    const size_t count = file->read_at(done, buffer);
    if (count == 0) break;
    require(EVP_DigestUpdate(context.get(), buffer.data(), count));
    done += static_cast<int64_t>(count);
  }

  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned length = 0;
  require(EVP_DigestFinal_ex(context.get(), digest.data(), &length));
  return fmt::format("{:02x}", fmt::join(std::span(digest).first(length), ""));
}

}  // namespace

std::string sha256(std::string_view bytes) {
  return hash_of(EVP_sha256(), bytes, nullptr);
}

std::string sha256_of_file(const Descriptor& file) {
  return hash_of(EVP_sha256(), {}, &file);
}

std::string to_base64(std::string_view bytes) {
  std::vector<unsigned char> text(bytes.size() * 4 / 3 + 5);
  const int size = EVP_EncodeBlock(text.data(), reinterpret_cast<const unsigned char*>(bytes.data()),
                                   static_cast<int>(bytes.size()));
  return {text.begin(), text.begin() + size};
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string padded(text.substr(0, text.find('=')));
  std::string bytes(padded.size() + 3, 0);
  const size_t size = padded.size() * 3 / 4;
  padded.append(-padded.size() % 4, '=');
  const auto data = [](std::string& own) { return reinterpret_cast<unsigned char*>(own.data()); };
  if (EVP_DecodeBlock(data(bytes), data(padded), static_cast<int>(padded.size())) < 0) return std::nullopt;
  return bytes.substr(0, size);
}

bool matches_etag(const std::filesystem::path& path, const std::string& etag) {
  const Descriptor file(path, O_RDONLY);
  if (etag.size() != 40) return sha256_of_file(file) == etag;
  return hash_of(EVP_sha1(), fmt::format("blob {}", file.size()) + '\0', &file) == etag;
}

}  // namespace grille::io
