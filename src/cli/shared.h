#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "cli/command.h"
#include "grille/io/data_file.h"
#include "grille/model/language_model.h"

namespace grille::cli {

/// The flags of every command that runs a model.
struct ModelFlags {
  std::string model;
  std::string tokenizer;
  std::optional<std::string> mask;
  std::optional<int64_t> threads;
  std::string precision = "f32";

  void add_to(Command& command);
  std::optional<Mask> chosen_mask() const;
  LanguageModel load(const Observer& observer) const;
};

/// The flags of every command that reads a data file.
struct DataFlags {
  std::string path;
  io::DataOptions options;

  void add_to(Command& command, bool is_required = true);
  /// For a command that reads no labels.
  void add_texts_to(Command& command);
  void add_pair_to(Command& command, const std::string& help) {
    command.add({{"--pair-column", &options.pair_column, help}});
  }
  std::vector<std::string> read_texts(const Observer& observer) const;
};

/// The flag of the commands that compare with gold labels.
struct GoldFlags {
  std::string values;

  void add_to(Command& command);
  std::vector<std::string> read() const;
};

Flag json_flag(bool& target);
Flag threads_flag(std::optional<int64_t>& target);
Flag literal_flag(bool& target);
Flag chat_flag(bool& target);
Flag system_flag(std::optional<std::string>& target);

/// Throws if `out` cannot be written, or is one of the `inputs`.
void check_out(const std::string& out, std::initializer_list<std::string> inputs,
               const std::string& data = {});
/// The extension of an `out` that takes JSON or JSON Lines. Throws if it has another.
std::string json_kind_of(std::string_view command, const std::string& out, bool json);
/// Throws unless `out` could name a folder.
void check_out_folder(const std::string& out);

/// Writes to standard output at once. Returns false if its reader has gone, and throws on any other failure.
bool print(std::string_view text);
/// Writes `file` to `out` if that is given, and only then prints, so that no result is lost to standard
/// output. With "-" the file takes standard output for itself.
void deliver(const std::string& printed, const std::string& out, const std::function<std::string()>& file);
void print_json(const nlohmann::json& result);

/// Whether Ctrl-C or one of its like has come. They are caught from the first call on.
bool was_told_to_stop();
/// The exit status after that.
int stopped_status();

}  // namespace grille::cli
