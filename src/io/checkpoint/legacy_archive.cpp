#include <map>
#include <utility>

#include "io/checkpoint/archive.h"
#include "io/checkpoint/element_type.h"
#include "io/checkpoint/pickle.h"
#include "offered/io/bytes.h"
#include "offered/io/message.h"

namespace grille::io {
namespace {

/// The bytes of one element of each storage, by its key.
std::map<std::string_view, int64_t> element_sizes(const Pickle& object) {
  std::map<std::string_view, int64_t> sizes;
  for (const PickleValue& value : object.values()) {
    if (value.kind != PickleValue::Kind::storage) continue;
    const std::vector<const PickleValue*>& id = value.items[0]->items;  // ("storage", class, key, ...)
    if (id.size() < 3) continue;
    const ElementType* type = find_type(&ElementType::storage, id[1]->text);
    sizes.emplace(id[2]->text, type != nullptr ? type->size : 1);  // an UntypedStorage counts bytes
  }
  return sizes;
}

/// torch.save's format before PyTorch 1.6, with its parts named as in the zip format. It is five pickles (a
/// magic number, a version, notes on the machine, the object, and the keys of its storages) and then each
/// storage: a count of elements, and the elements, little-endian on every machine. There are no checksums.
class LegacyArchive final : public Archive {
 public:
  explicit LegacyArchive(MappedFile file) : file_(std::move(file)) {
    const std::filesystem::path& path = file_.path();
    std::string_view rest = file_.bytes();
    const auto take = [&](uint64_t count, uint64_t size = 1) {
      if (count > rest.size() / size) fail_in(path, "the file is truncated or damaged. Download it again.");
      return std::exchange(rest, rest.substr(count * size)).substr(0, count * size);
    };
    take(Pickle(rest, path).size());
    const Pickle version(rest, path);
    if (version.root().integer != 1001)
      fail_in(path, "no release of PyTorch writes this version of its format");
    take(version.size());
    take(Pickle(rest, path).size());
    const Pickle object(rest, path);
    records_["data.pkl"] = take(object.size());
    const Pickle keys(rest, path);
    take(keys.size());

    const std::map<std::string_view, int64_t> sizes = element_sizes(object);
    for (const PickleValue* key : keys.root().items) {
      const auto found = sizes.find(key->text);
      if (found == sizes.end())
        fail_in(path, "the file is damaged: no tensor has the data {}", quote(key->text));
      const auto count = load<uint64_t>(take(sizeof(uint64_t)));
      records_["data/" + std::string(key->text)] = take(count, found->second);
    }
  }

  std::optional<uint64_t> size(const std::string& name) const override {
    const auto found = records_.find(name);
    return found == records_.end() ? std::nullopt : std::optional(found->second.size());
  }

  void read(const std::string& name, std::span<std::byte> out) const override {
    records_.at(name).copy(reinterpret_cast<char*>(out.data()), out.size());
  }

 private:
  MappedFile file_;
  std::map<std::string, std::string_view> records_;
};

}  // namespace

bool is_legacy_archive(std::string_view bytes) {
  const std::string_view start = bytes.substr(0, 32);
  return start.find("\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") != std::string_view::npos ||
         start.starts_with("L119547037146038801333356L");
}

std::unique_ptr<Archive> open_legacy_archive(const MappedFile& file) {
  return std::make_unique<LegacyArchive>(file);
}

}  // namespace grille::io
