#pragma once

#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>
#include <optional>

#include "grille/io/checkpoint.h"
#include "grille/text/tokenizer_files.h"
#include "offered/io/file_lock.h"
#include "offered/train/run.h"

namespace grille::train {

/// The folder of one run: its files, beside the model. Whenever the
/// process dies, what is there can be resumed.
class RunFolder {
 public:
  /// Throws if the folder cannot be used, and changes nothing.
  static void check(const std::filesystem::path& path, bool resume);

  /// The run.json there.
  static nlohmann::json description_in(const std::filesystem::path& path);

  /// Takes the folder for this process. `identity` holds all that a resumed run must share with the first.
  /// `check_same` is called if the folder holds what a run has saved.
  RunFolder(std::filesystem::path path, bool resume, const nlohmann::json& recipe,
            const nlohmann::json& identity, const TokenizerFiles& tokenizer,
            const std::function<void()>& check_same);

  /// Fills `tensors` from the checkpoint and returns its state; nothing if there is none. Later metrics are
  /// dropped.
  std::optional<nlohmann::json> restore(const io::TensorMap& tensors);
  void save(const io::TensorMap& tensors, nlohmann::json state);
  void note_divergence();
  void log(const nlohmann::ordered_json& metrics);

  bool has_model() const;

 private:
  void describe() const;

  std::filesystem::path path_;
  nlohmann::json description_;
  io::FileLock lock_;
  std::optional<io::Descriptor> metrics_;
};

}  // namespace grille::train
