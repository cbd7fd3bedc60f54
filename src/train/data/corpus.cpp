#include "train/data/corpus.h"

#include <fcntl.h>

#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "grille/core/threads.h"
#include "grille/io/file.h"
#include "offered/io/digest.h"
#include "offered/io/file_lock.h"
#include "offered/io/json_file.h"
#include "offered/io/message.h"

namespace grille::train {
namespace {

// Its last character is the format's version, which is part of each key too.
constexpr std::string_view corpus_mark = "grille 1";

std::filesystem::path default_cache() {
  for (const auto& [name, below] :
       {std::pair{"GRILLE_CACHE", ""}, {"XDG_CACHE_HOME", "grille"}, {"HOME", ".cache/grille"}}) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return std::filesystem::path(value) / below;
  }
  fail("train: there is no home folder to keep the tokenized corpus in. Name a folder with data.cache.");
}

/// Each file of an entry, with its size.
std::string inventory_of(const std::filesystem::path& folder) {
  std::set<std::string> files;
  std::error_code error;
  for (const auto& file : std::filesystem::directory_iterator(folder, error))
    files.insert(fmt::format("{} {}\n", file.path().filename().string(), file.file_size(error)));
  return fmt::format("{}", fmt::join(files, ""));
}

}  // namespace

Cache::Cache(const std::optional<std::string>& root)
    : root_(root ? std::filesystem::path(*root) : default_cache()) {
  std::error_code error;
  std::filesystem::create_directories(root_, error);
  if (error)
    io::fail_in(root_, "cannot keep the tokenized corpus here: {}. Name a folder with data.cache.",
                io::system_cause(error.value()));
}

std::filesystem::path Cache::entry(const std::string& key,
                                   const std::function<void(const std::filesystem::path&)>& make) const {
  std::filesystem::path folder = root_ / io::sha256(std::string(corpus_mark) + key).substr(0, 32);
  // Runs are known by the folder's name, so a change in how files are read goes into this one.
  const std::filesystem::path inventory = folder.string() + ".files-1";
  const auto is_whole = [&] {
    std::string listed;
    std::getline(std::ifstream(inventory), listed, '\0');
    return !listed.empty() && listed == inventory_of(folder);
  };
  if (is_whole()) return folder;
  create_directories(root_);
  const io::FileLock lock(folder.string() + ".lock", poll_interrupt);
  if (is_whole()) return folder;
  const std::filesystem::path draft = folder.string() + ".draft";
  remove_all(draft);
  create_directory(draft);
  try {
    make(draft);
  } catch (...) {
    remove_all(draft);
    throw;
  }
  remove_all(folder);
  rename(draft, folder);
  io::write_file(inventory, inventory_of(folder));
  return folder;
}

CorpusWriter::File::File(const std::filesystem::path& path)
    : descriptor_(path, O_WRONLY | O_CREAT | O_TRUNC), held_(corpus_mark) {}

void CorpusWriter::File::append(std::span<const std::byte> bytes) {
  held_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (held_.size() < (1U << 20)) return;
  descriptor_.write(held_);
  held_.clear();
}

void CorpusWriter::File::finish() {
  descriptor_.write(held_);
  descriptor_.flush();
}

CorpusWriter::CorpusWriter(const std::filesystem::path& folder)
    : folder_(folder), tokens_(folder / "tokens"), ends_(folder / "starts"), labels_(folder / "labels") {
  end_document();
}

void CorpusWriter::add(std::span<const Token> tokens) {
  tokens_.append(std::as_bytes(tokens));
  count_ += std::ssize(tokens);
}

void CorpusWriter::end_document() {
  ends_.append(std::as_bytes(std::span(&count_, 1)));
}

void CorpusWriter::finish(const std::vector<std::string>& label_names) {
  for (File* file : {&tokens_, &ends_, &labels_}) file->finish();
  io::write_file(folder_ / "labels.json", nlohmann::json(label_names).dump());
}

Corpus::Corpus(const std::filesystem::path& folder)
    : key(folder.filename()), label_names(io::read_json(folder / "labels.json")) {
  const auto refuse = [&] {
    io::fail_in(folder, "this tokenized corpus is damaged. Delete the folder, and it is made again.");
  };
  const auto map = [&]<class T>(const char* name, std::span<const T>& numbers) {
    const std::string_view bytes = files_.emplace_back(folder / name).bytes();
    if (!bytes.starts_with(corpus_mark)) refuse();
    numbers = {reinterpret_cast<const T*>(bytes.data() + corpus_mark.size()),
               (bytes.size() - corpus_mark.size()) / sizeof(T)};
  };
  map("tokens", tokens);
  map("starts", starts);
  map("labels", labels);
  if (starts.empty() || starts[0] != 0 || starts.back() != std::ssize(tokens) ||
      !std::ranges::is_sorted(starts))
    refuse();
  if (!label_names.empty() && labels.size() % std::max<size_t>(documents(), 1) != 0 &&
      labels.size() != tokens.size())
    refuse();
}

}  // namespace grille::train
