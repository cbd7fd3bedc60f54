#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

namespace grille::io {

/// A Python value, as inert data.
struct PickleValue {
  enum class Kind {
    none,
    boolean,
    integer,
    real,
    string,
    sequence,  // a tuple, list or set
    dictionary,
    global,   // a permitted class or function, never called
    storage,  // `items[0]` is its persistent id
    tensor,   // `items[0]` holds the arguments of the function that `text` names
    other,    // plain data that no checkpoint reader looks into, such as bytes
  };

  Kind kind = Kind::none;
  int depth = 0;
  int64_t integer = 0;
  double real = 0;
  std::string_view text;                  // a string, or a global's name without its module
  std::vector<const PickleValue*> items;  // in a dictionary, keys and values alternate

  /// A dictionary's value for a string key, or null.
  const PickleValue* find(std::string_view key) const;
};

/// A pickle of tensors and plain data, in protocols 1 to 5. It runs no code: any other global is refused.
class Pickle {
 public:
  /// Reads the pickle that `bytes` starts with, which must outlive it. `path` is for messages.
  Pickle(std::string_view bytes, const std::filesystem::path& path);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const PickleValue& root() const { return *root_; }
  const std::deque<PickleValue>& values() const { return values_; }
  /// In bytes.
  size_t size() const { return size_; }

 private:
  // Values only point at each other, so sharing and cycles cost nothing and freeing does not recurse.
  std::deque<PickleValue> values_;
  const PickleValue* root_ = nullptr;
  size_t size_ = 0;
};

/// Whether a checkpoint may mention this class or function.
bool is_permitted_global(std::string_view module, std::string_view name);

/// What stands for a call of a permitted global, or nothing if PyTorch never writes such a call.
std::optional<PickleValue> result_of_call(const PickleValue& function, const PickleValue& arguments);

}  // namespace grille::io
