#include "cli/shared.h"

#include <cerrno>
#include <cstring>
#include <nlohmann/json.hpp>

#include "grille/core/threads.h"
#include "grille/io/file.h"
#include "grille/io/npy.h"
#include "grille/io/shards.h"
#include "grille/mask/parse.h"
#include "offered/core/fail.h"
#include "offered/io/strings.h"

namespace grille::cli {

void ModelFlags::add_to(Command& command) {
  command.add({{"--model", &model, "A hub name, a folder or a checkpoint file", true},
               {"--tokenizer", &tokenizer, "A tokenizer that lies elsewhere: a hub name, a folder or a file"},
               {"--mask", &mask, "Run under this mask instead of the model's own"},
               {"--precision",
                &precision,
                "What weights and activations are multiplied in (default: f32)",
                false,
                {"f32", "bf16", "int8"}},
               threads_flag(threads)});
}

std::optional<Mask> ModelFlags::chosen_mask() const {
  if (!mask) return std::nullopt;
  return parse_mask(*mask, io::read_npy_mask);
}

LanguageModel ModelFlags::load(const Observer& observer) const {
  if (threads) set_thread_count(*threads);
  return LanguageModel::load_with(model, {.tokenizer = tokenizer, .precision = parse_precision(precision)},
                                  observer);
}

std::vector<std::string> DataFlags::read_texts(const Observer& observer) const {
  io::DataOptions reading = options;
  reading.uses_labels = false;
  std::vector<std::string> texts;
  for (io::Example& row : io::read_examples(path, reading, observer)) texts.push_back(std::move(row.text));
  return texts;
}

void DataFlags::add_to(Command& command, bool is_required) {
  command.add(
      {{"--data", DataName{&path},
        "Files, a folder or -: JSON Lines, CSV, TSV, Parquet, 'label ||| text' or plain lines", is_required},
       {"--format",
        &options.format,
        "The file's format (default: detected)",
        false,
        {"pipes", "jsonl", "csv", "tsv", "lines"}},
       {"--text-column", &options.text_column, "The column or JSON key that holds the text"},
       {"--label-column", &options.label_column, "The column or JSON key that holds the label"},
       {"--encoding", &options.encoding, "The file's encoding (default: detected)"}});
}

void DataFlags::add_texts_to(Command& command) {
  add_to(command);
  std::erase_if(command.flags, [](const Flag& flag) { return flag.name == "--label-column"; });
  options.uses_labels = false;
}

void GoldFlags::add_to(Command& command) {
  command.flags.push_back({"--label-values", &values,
                           "What the file calls each label, such as 1,2 (default: as in training, its name, "
                           "or its index from 0)"});
}

std::vector<std::string> GoldFlags::read() const {
  return values.empty() ? std::vector<std::string>() : io::read_label_names(values, "--label-values");
}

Flag chat_flag(bool& target) {
  return {"--chat", &target, "Each prompt is a user's message, in the model's chat template"};
}

Flag system_flag(std::optional<std::string>& target) {
  return {"--system", &target, "With --chat: the system message"};
}

Flag literal_flag(bool& target) {
  return {"--literal", &target,
          "A special token's spelling is plain text, as it is to classify, eval and train"};
}

Flag threads_flag(std::optional<int64_t>& target) {
  return {"--threads", &target, "Threads to use (default: one for each core)"};
}

Flag json_flag(bool& target) {
  return {"--json", &target, "Print the result as one JSON object"};
}

void check_out(const std::string& out, std::initializer_list<std::string> inputs, const std::string& data) {
  if (out.empty() || out == "-") return;
  for (const std::string& input : inputs) io::check_not_an_input(out, input);
  for (const std::filesystem::path& shard : io::shards_of(data)) io::check_not_an_input(out, shard);
  io::check_writable(out);
}

std::string json_kind_of(std::string_view command, const std::string& out, bool json) {
  if (out == "-") return json ? ".json" : ".jsonl";
  std::string kind = io::extension_of(out);
  if (!out.empty() && !io::is_one_of(kind, ".jsonl .ndjson .json"))
    fail("{}: --out must end in .jsonl or .json, not '{}'.", command, kind);
  return kind;
}

void check_out_folder(const std::string& out) {
  if (out == "-")
    fail("--out names a folder here, so it cannot be standard output. --json prints the result.");
}

bool print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0)
    return true;
  if (errno != EPIPE) fail("cannot write to standard output: {}.", std::strerror(errno));
  return false;
}

void deliver(const std::string& printed, const std::string& out, const std::function<std::string()>& file) {
  if (out == "-") {
    print(file());
    return;
  }
  try {
    if (!out.empty()) io::write_file(out, file());
  } catch (const Error&) {
    print(printed);
    throw;
  }
  print(printed);
}

void print_json(const nlohmann::json& result) {
  print(result.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n');
}

}  // namespace grille::cli
