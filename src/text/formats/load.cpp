#include <algorithm>

#include "grille/io/file.h"
#include "offered/io/message.h"
#include "text/formats/formats.h"

namespace grille::text {
namespace {

namespace fs = std::filesystem;

constexpr int64_t max_file_bytes = int64_t{256} << 20;

using Reader = Pipeline (*)(const TokenizerFile&);
using Format = std::pair<std::string_view, Reader>;

/// In order of preference.
constexpr Format formats[] = {
    {".json", read_tokenizer_json}, {".model", read_sentencepiece}, {".bin", read_llama2c_tokenizer}};

Reader reader_by_extension(const fs::path& path) {
  for (const auto& [extension, reader] : formats) {
    if (path.extension() == extension) return reader;
  }
  return nullptr;
}

/// Contents come first, since files in the hub's cache and pipes have no telling name.
Reader reader_for(const fs::path& path, std::string_view contents) {
  io::refuse_failed_download(path, contents);
  if (contents.size() > 12 && contents.substr(12).starts_with("<unk>")) return read_llama2c_tokenizer;
  if (contents.starts_with("IQ== 0")) {
    io::fail_in(path, "tiktoken files are not supported. Use the model's tokenizer.json.");
  }
  const size_t start = contents.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  if (start != contents.npos && contents[start] == '{') return read_tokenizer_json;
  if (const Reader reader = reader_by_extension(path)) return reader;
  if (contents.size() > 2 && contents[0] == '\n' && contents[2] == '\n') return read_sentencepiece;
  io::fail_in(path, "this is not a tokenizer.json, a SentencePiece model or a llama2.c tokenizer");
}

Pipeline read(const fs::path& path, const TokenizerConfig& config, const Observer& observer) {
  const std::string contents = io::read_file(path, max_file_bytes);
  const TokenizerFile file{path, contents, config, observer};
  Pipeline pipeline = is_vocab_txt(path)
                          ? read_tokenizer_json({path, vocab_txt_to_json(file), config, observer})
                          : reader_for(path, contents)(file);
  pipeline.max_length = config.max_length;
  pipeline.cuts_left = config.cuts_left;
  pipeline.match_special_tokens = !config.split_special_tokens;
  pipeline.reads_special_tokens = config.reads_special_tokens;
  auto& [sources, variables] = pipeline.chat_templates;
  sources = config.chat_templates;
  for (const auto& [role, token] :
       {std::pair{"bos_token", pipeline.special.bos}, {"eos_token", pipeline.special.eos}}) {
    if (const auto spelling = token ? pipeline.piece(*token) : std::nullopt) variables[role] = *spelling;
  }
  for (const NamedToken& named : config.named) {
    if (named.role.ends_with("_token")) variables[named.role] = named.token.content;
  }
  return pipeline;
}

/// A file is taken as it is. tokenizer.json does not say which tokens are bos, eos, pad and mask, so their
/// names come from its folder.
Pipeline load_file(const fs::path& path, const Observer& observer) {
  if (is_vocab_txt(path)) return read(path, config_beside(path), observer);
  TokenizerConfig config{.names_only = true};
  if (path.filename() == "tokenizer.json" && is_regular_file(io::quiet_status(path))) {
    const TokenizerConfig beside = config_beside(path);
    config.named = beside.named;
    config.chat_templates = beside.chat_templates;
    config.reads_special_tokens = beside.reads_special_tokens;
  }
  return read(path, config, observer);
}

}  // namespace

TokenizerConfig config_beside(const fs::path& file) {
  return read_tokenizer_config(io::ModelFiles(file.has_parent_path() ? file.parent_path() : "."));
}

std::string_view extension_for(const fs::path& path, std::string_view contents) {
  return std::ranges::find(formats, reader_for(path, contents), &Format::second)->first;
}

Pipeline load_pipeline(const std::string& source, const Observer& observer) {
  if (source.empty()) fail("tokenizer: the name is empty. Give a hub name, a folder or a file.");
  const bool is_named_as_file = exists(io::quiet_status(source)) || reader_by_extension(source) != nullptr;
  if (is_named_as_file && !is_directory(io::quiet_status(source))) return load_file(source, observer);
  const io::ModelFiles files(source, observer);
  for (const auto& format : formats) {
    if (const auto path = files.find(fmt::format("tokenizer{}", format.first))) {
      return read(*path, read_tokenizer_config(files), observer);
    }
  }
  if (const auto path = files.find("vocab.txt")) return read(*path, read_tokenizer_config(files), observer);
  io::fail_in(source, "there is no tokenizer.json, tokenizer.model or tokenizer.bin here, and no vocab.txt{}",
              files.find("merges.txt") ? ". transformers' save_pretrained writes one from merges.txt." : "");
}

}  // namespace grille::text
