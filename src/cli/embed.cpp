#include "grille/infer/embed.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "cli/shared.h"
#include "grille/core/threads.h"
#include "grille/io/file.h"
#include "grille/io/npy.h"
#include "offered/core/fail.h"
#include "offered/io/strings.h"

namespace grille::cli {
namespace {

struct EmbedFlags {
  ModelFlags model;
  DataFlags data;
  EmbedOptions options;
  std::string out;
  bool json = false;
};

/// Writes vectors as they come: as .npy, as .json, or else as JSON Lines.
class VectorWriter {
 public:
  VectorWriter(std::string kind, io::WritePiece write, int64_t rows, int64_t width)
      : kind_(std::move(kind)), write_(std::move(write)) {
    if (kind_ == ".npy") write_(io::npy_header(rows, width));
    if (kind_ == ".json") write_(R"({"embeddings":[)");
  }

  void add(std::span<const std::string> texts, const Tensor& vectors) {
    if (kind_ == ".npy")
      return write_({reinterpret_cast<const char*>(vectors.bytes().data()), vectors.bytes().size()});
    std::string lines;
    for (int64_t row = 0; row < vectors.extent(0); ++row) {
      const std::span<const float> own = vectors.floats().subspan(row * vectors.extent(1), vectors.extent(1));
      lines += kind_ == ".json" ? fmt::format("{}[{}]", std::exchange(separator_, ","), fmt::join(own, ","))
                                : fmt::format("{{\"text\":{},\"embedding\":[{}]}}\n",
                                              nlohmann::json(texts[row]).dump(), fmt::join(own, ","));
    }
    write_(lines);
  }

  void finish(std::span<const int64_t> cut) const {
    if (kind_ == ".json") write_(fmt::format("],\"cut\":[{}]}}\n", fmt::join(cut, ",")));
  }

 private:
  std::string kind_;
  io::WritePiece write_;
  const char* separator_ = "";
};

struct Stopped : std::exception {};

void embed_rows(const EmbedFlags& flags, const Embedder& embedder, const EmbedOptions& options, int64_t rows,
                std::span<VectorWriter> writers, const Observer& observer) {
  const size_t block_texts = 1024 * static_cast<size_t>(thread_count());
  constexpr size_t block_bytes = 16 << 20;
  std::vector<std::string> block;
  size_t bytes = 0;
  int64_t done = 0;
  std::vector<int64_t> cut;
  Observer of_block = observer;
  of_block.on_progress = [&](const Progress& own) {
    if (was_told_to_stop()) throw Stopped();
    observer.progress({own.task, done + own.done, rows});
  };
  const auto run_block = [&] {
    const Embeddings result = embedder.embed(block, options, of_block);
    for (VectorWriter& writer : writers) writer.add(block, result.vectors);
    for (const int64_t text : result.cut) cut.push_back(done + text);
    done += std::ssize(block);
    block.clear();
    bytes = 0;
  };
  io::for_each_example(flags.data.path, flags.data.options, {}, [&](io::Example row) {
    bytes += block.emplace_back(std::move(row.text)).size();
    if (block.size() == block_texts || bytes > block_bytes) run_block();
  });
  if (!block.empty()) run_block();
  if (done != rows) fail("{}: it changed while it was read.", flags.data.path);
  for (const VectorWriter& writer : writers) writer.finish(cut);
  say_cut(cut, rows, embedder.length(options), observer);
}

int run(const EmbedFlags& flags, const Observer& observer) try {
  const bool has_file = !flags.out.empty() && flags.out != "-";
  const std::string kind = io::extension_of(flags.out);
  if (has_file && !io::is_one_of(kind, ".npy .jsonl .ndjson .json"))
    fail("embed: --out must end in .npy, .jsonl or .json, not '{}'.", kind);
  check_out(flags.out, {flags.model.model, flags.model.tokenizer}, flags.data.path);
  EmbedOptions options = flags.options;
  options.mask = flags.model.chosen_mask();
  // A bad row is then found before any work is done.
  int64_t rows = 0;
  io::for_each_example(flags.data.path, flags.data.options, observer, [&](const io::Example&) { ++rows; });
  const Embedder embedder(flags.model.load(observer), flags.model.model, observer);
  embedder.embed({}, options);  // it checks the options
  const int64_t width = embedder.width(options);

  std::vector<VectorWriter> writers;
  const auto print_piece = [&](std::string_view piece) {
    if (!print(piece) && !has_file) throw ReaderHasGone();
  };
  if (flags.json || !has_file)
    writers.emplace_back(flags.json ? ".json" : ".jsonl", print_piece, rows, width);
  if (!has_file) {
    embed_rows(flags, embedder, options, rows, writers, observer);
    return 0;
  }
  io::stream_file(flags.out, [&](const io::WritePiece& write) {
    writers.emplace_back(kind, write, rows, width);
    embed_rows(flags, embedder, options, rows, writers, observer);
  });
  if (!flags.json) print(fmt::format("{} vectors of {} numbers are in {}\n", rows, width, flags.out));
  return 0;
} catch (const Stopped&) {
  return stopped_status();
}

}  // namespace

Command embed_command() {
  const auto flags = std::make_shared<EmbedFlags>();
  Command command{"embed",
                  "Give each text a vector, as sentence-transformers does",
                  "grille embed --model sentence-transformers/all-MiniLM-L6-v2 --data examples/reviews.txt "
                  "\\\n      --out reviews.npy",
                  {},
                  [flags](const Observer& observer) { return run(*flags, observer); }};
  flags->model.add_to(command);
  flags->data.add_texts_to(command);
  EmbedOptions& options = flags->options;
  command.add(
      {{"--prompt", &options.prompt, "Put this before each text, such as 'query: '"},
       {"--prompt-name", &options.prompt_name, "One of the folder's prompts (default: its default one)"},
       {"--length", &options.length, "Cut texts to this many tokens (default: as the folder says)"},
       {"--width", &options.width, "Keep only the first numbers of each vector"},
       {"--normalize", &options.normalize, "Scale each vector to a length of 1, even if the folder does not"},
       literal_flag(options.literal),
       {"--out", &flags->out, "Write the vectors: .npy, .jsonl or .json (default: print JSON Lines)"},
       json_flag(flags->json)});
  return command;
}

}  // namespace grille::cli
