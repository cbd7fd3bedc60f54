#include "fuzz/targets.h"

#include <unistd.h>
#include <zip.h>

#include <algorithm>
#include <fstream>
#include <stdexcept>

#include "grille/io/corpus_file.h"
#include "grille/io/npy.h"
#include "grille/mask/parse.h"
#include "grille/mask/plan.h"
#include "grille/text/tokenizer.h"
#include "io/checkpoint/safetensors.h"
#include "io/checkpoint/torch_file.h"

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
  if (!bytes.starts_with('\x80')) return written("model.pt", bytes);
  static const std::string storage(64, '\1');
  zip_t* archive = zip_open(scratch("model.pt").c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  for (const auto& [name, data] :
       {std::pair<const char*, std::string_view>{"a/data.pkl", bytes}, {"a/data/0", storage}})
    zip_set_file_compression(
        archive, zip_file_add(archive, name, zip_source_buffer(archive, data.data(), data.size(), 0), 0),
        ZIP_CM_STORE, 0);
  zip_close(archive);
  return scratch("model.pt");
}

void use(const io::Weights& weights) {
  for (const auto& [name, tensor] : weights.tensors) tensor.clone().to_f32();
}

void feed_mask(std::string_view text) {
  const Mask mask = parse_mask(text);
  const int64_t length = mask.length().value_or(37);
  if (mask.to_string() != parse_mask(mask.to_string()).to_string())
    throw std::logic_error("the mask does not parse back");
  if (length > 300) return;
  const Extent extent{length, length, mask.batch().value_or(1), mask.heads().value_or(1)};
  if (Plan(mask, extent).computed() <
      std::ranges::count(mask.to_dense(extent).values, 1) / extent.batch / extent.heads)
    throw std::logic_error("the plan leaves out visible pairs");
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
  io::gold_labels(io::read_examples(path), std::vector<std::string>{"bad", "good"}, path);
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
