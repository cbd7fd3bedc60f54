#include "fuzz/targets.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <stdexcept>

#include "grille/io/corpus_file.h"
#include "grille/io/npy.h"
#include "grille/mask/parse.h"
#include "grille/mask/plan.h"
#include "grille/text/tokenizer.h"
#include "io/checkpoint/torch_file.h"
#include "offered/io/weight_files.h"
#include "support/torch_archive.h"

namespace grille::testing {
namespace {

namespace fs = std::filesystem;

fs::path scratch(std::string_view name) {
  static const struct Folder {
    Folder() { create_directory(path); }
    ~Folder() { remove_all(path); }
    fs::path path = fs::temp_directory_path() / ("grille-fuzz-" + std::to_string(getpid()));
  } folder;
  return folder.path / name;
}

fs::path written(std::string_view name, std::string_view bytes) {
  std::ofstream(scratch(name), std::ios::binary) << bytes;
  return scratch(name);
}

/// A checksum would stop nearly every change to a pickle, so a bare one is put into a sound archive.
fs::path archived(std::string_view bytes) {
  if (!bytes.starts_with('\x80') || io::is_torch_file(bytes)) return written("model.pt", bytes);
  write_torch_archive(scratch("model.pt"), bytes, std::string(64, '\1'));
  return scratch("model.pt");
}

void use(const io::Weights& weights) {
  for (const auto& [name, tensor] : weights.tensors) tensor.clone().to_f32();
}

void check_parses_back(const std::string& printed) try {
  if (parse_mask(printed).to_string() != printed)
    throw std::logic_error("the mask parses back as another: " + printed);
} catch (const Error& error) {
  // Printing spells out defaults and shorthands, which may take a mask at the limit of nesting past it.
  if (std::string_view(error.what()).find("nested more than") == std::string_view::npos)
    throw std::logic_error("the mask does not parse back: " + printed + ": " + error.what());
}

void feed_mask(std::string_view text) {
  const Mask mask = parse_mask(text);
  check_parses_back(mask.to_string());
  const int64_t length = mask.length().value_or(37);
  if (length > 300) return;
  const Extent extent{length, length, mask.batch().value_or(1), mask.heads().value_or(1)};
  const Plan plan(mask, extent);
  const int64_t visible = std::ranges::count(mask.to_dense(extent).values, 1);
  if (plan.visible() != visible) throw std::logic_error("the plan miscounts the visible pairs");
  if (plan.computed() < visible) throw std::logic_error("the plan leaves out visible pairs");
}

void feed_torch(std::string_view bytes) {
  const io::MappedFile file(archived(bytes));
  io::TorchFile torch(file);
  use(torch.read_state(torch.root()));
}

void feed_tokenizer(std::string_view bytes) {
  const Tokenizer tokenizer =
      Tokenizer::load(written(bytes.starts_with('\n') ? "tokenizer.model" : "tokenizer.bin", bytes));
  std::vector<Token> tokens = tokenizer.encode(" ab <s>a b's\n12 é́ [x] 世界😀  aaaa");
  tokens.push_back(static_cast<Token>(tokenizer.vocab_size() - 1));
  tokenizer.decode(tokens, true);
}

/// The first byte chooses the file's name and its reader.
void feed_data(std::string_view bytes) {
  constexpr std::array names = {"rows.txt", "rows.csv", "rows.tsv", "rows.jsonl", "rows.json"};
  const int choice = bytes.empty() ? 0 : static_cast<unsigned char>(bytes[0]) % 16;
  const fs::path path = written(names[choice % names.size()], bytes.substr(bytes.empty() ? 0 : 1));
  if (choice == 15) return io::for_each_tagged(path, {}, {}, [](const io::TaggedWords&) {});
  if (choice >= 10) return io::for_each_passage(path, {}, {}, [](std::string_view, bool) {});
  io::gold_labels(io::read_examples(path), {.names = {"bad", "good"}, .trained_values = {"1", "2"}}, path);
}

}  // namespace

bool feed(std::string_view target, std::string_view bytes) try {
  if (target == "mask")
    feed_mask(bytes);
  else if (target == "safetensors")
    use(io::read_safetensors(written("model.safetensors", bytes)));
  else if (target == "torch")
    feed_torch(bytes);
  else if (target == "llama2c")
    use(io::read_llama2c(archived(bytes)).weights);
  else if (target == "npy")
    io::read_npy_mask(written("mask.npy", bytes));
  else if (target == "tokenizer")
    feed_tokenizer(bytes);
  else if (target == "data")
    feed_data(bytes);
  else
    throw std::invalid_argument("there is no such target");
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace grille::testing
