#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "grille/core/token.h"
#include "offered/io/descriptor.h"
#include "offered/io/mapped_file.h"

namespace grille::train {

/// Folders that take long to make, by a key that covers all that they are made from. Any may be deleted.
class Cache {
 public:
  /// By default $GRILLE_CACHE, else grille in $XDG_CACHE_HOME or ~/.cache.
  explicit Cache(const std::optional<std::string>& root);

  /// Calls `make` on an empty folder unless the entry has all its files. Processes take turns, and none sees
  /// half an entry.
  std::filesystem::path entry(const std::string& key,
                              const std::function<void(const std::filesystem::path&)>& make) const;

 private:
  std::filesystem::path root_;
};

/// Writes the files of a `Corpus`.
class CorpusWriter {
 public:
  explicit CorpusWriter(const std::filesystem::path& folder);

  void add(std::span<const Token> tokens);
  void add_labels(std::span<const int32_t> labels) { labels_.append(std::as_bytes(labels)); }
  void end_document();
  void finish(const std::vector<std::string>& label_names);

 private:
  class File {
   public:
    explicit File(const std::filesystem::path& path);
    void append(std::span<const std::byte> bytes);
    void finish();

   private:
    io::Descriptor descriptor_;
    std::string held_;
  };

  std::filesystem::path folder_;
  File tokens_;
  File ends_;
  File labels_;
  int64_t count_ = 0;
};

/// Tokenized documents, mapped from disk.
class Corpus {
 public:
  explicit Corpus(const std::filesystem::path& folder);

  int64_t documents() const { return std::ssize(starts) - 1; }

  std::string key;  // in the cache
  std::span<const Token> tokens;
  std::span<const int64_t> starts;  // of each document, and then the end
  std::span<const int32_t> labels;  // equally many for each document, for each token, or none; -1 is no label
  std::vector<std::string> label_names;

 private:
  std::vector<io::MappedFile> files_;
};

/// Writes sequences of `length` tokens, 0 or 1, and returns the names of their labels. Those for training
/// are always the same; with `held_out_seed` it draws a held-out set.
std::vector<std::string> write_synthetic(const std::string& task, int64_t length,
                                         std::optional<uint64_t> held_out_seed, CorpusWriter& corpus);

}  // namespace grille::train
