#include "train/run/run_folder.h"

#include <fcntl.h>

#include <algorithm>

#include "grille/io/file.h"
#include "offered/io/json_file.h"
#include "offered/io/message.h"
#include "offered/io/weight_files.h"

namespace grille::train {
namespace {

constexpr int64_t run_format = 1;

bool is_draft(const std::filesystem::path& file) {
  return file.filename().string().starts_with(".grille-") && file.extension() == ".tmp";
}

void check_format(const nlohmann::json& stored, const std::filesystem::path& path) {
  if (!stored.is_object() || !stored.contains("format") || !stored["format"].is_number_integer())
    io::fail_in(path, "grille train did not write this file");
  if (stored["format"] > run_format)
    io::fail_in(path, "it has the format {}, which a later version of grille wrote", stored["format"].dump());
}

}  // namespace

void RunFolder::check(const std::filesystem::path& path, bool resume) {
  if (path.empty()) fail("train: the name of the output folder is empty.");
  if (!exists(io::quiet_status(path))) return;
  if (!is_directory(path)) io::fail_in(path, "this is a file. Name a new folder for the run.");
  if (exists(path / run_file)) {
    if (!resume)
      io::fail_in(path, "it holds a run already. Continue it with {}, or name another folder.",
                  option("resume"));
    return;
  }
  for (const auto& entry : std::filesystem::directory_iterator(path)) {
    if (entry.path().filename() != io::folder_lock && !is_draft(entry.path()))
      io::fail_in(path, "it holds {} but no run. Name a new or empty folder.",
                  entry.path().filename().string());
  }
}

nlohmann::json RunFolder::description_in(const std::filesystem::path& path) {
  nlohmann::json stored = io::read_json(path / run_file);
  check_format(stored, path / run_file);
  return stored;
}

bool has_diverged(const std::filesystem::path& path) {
  return exists(path / run_file) && RunFolder::description_in(path).contains("diverged");
}

RunFolder::RunFolder(std::filesystem::path path, bool resume, const nlohmann::json& recipe,
                     const nlohmann::json& identity, const TokenizerFiles& tokenizer,
                     const std::function<void()>& check_same)
    : path_(std::move(path)), lock_(io::lock_folder(path_, "another process is training into this folder")) {
  check(path_, resume);
  description_ = {{"format", run_format}, {"recipe", recipe}, {"identity", identity}};
  // A run that saved nothing may start again as another.
  const auto holds_weights = [](const auto& entry) { return entry.path().extension() == ".safetensors"; };
  const bool has_saved = std::ranges::any_of(std::filesystem::directory_iterator(path_), holds_weights);
  if (has_saved) {
    const nlohmann::json stored = description_in(path_);
    check_same();
    if (stored.contains("has_checkpoint")) description_["has_checkpoint"] = true;
    if (stored.contains("has_checkpoint") && !exists(path_ / checkpoint_file))
      throw CannotResume(
          io::about(path_,
                    "its checkpoint is gone, so it cannot resume. To go on from its model, name it in "
                    "model.from, leave out the recipe's sizes and tokenizer, and train into a new folder."));
  } else {
    describe();
  }
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(path_)) {
    const std::string name = entry.path().filename();
    if (is_draft(entry.path()) ||
        (!has_saved && (name.starts_with("tokenizer") || name == "chat_template.jinja")))
      remove(entry.path(), ignored);
  }
  for (const auto& [name, contents] : tokenizer) io::write_file(path_ / name, contents);
  metrics_.emplace(path_ / metrics_file, O_WRONLY | O_CREAT | O_APPEND);
}

std::optional<nlohmann::json> RunFolder::restore(const io::TensorMap& tensors) {
  const std::filesystem::path file = path_ / checkpoint_file;
  if (!exists(file)) {
    metrics_->clear();
    return std::nullopt;
  }
  const io::Weights stored = io::read_safetensors(file);
  nlohmann::json state = nlohmann::json::parse(io::read_safetensors_note(file), nullptr, false);
  check_format(state, file);
  if (stored.tensors.size() != tensors.size())
    io::fail_in(file, "it holds {} tensors, but the run has {}", stored.tensors.size(), tensors.size());
  for (const auto& [name, tensor] : tensors) {
    const auto found = stored.tensors.find(name);
    if (found == stored.tensors.end() || found->second.shape() != tensor.shape() ||
        found->second.dtype() != DType::f32)
      io::fail_in(file, "it lacks the tensor {} of {}", name, to_string(tensor.shape()));
    std::ranges::copy(found->second.floats(), Tensor(tensor).floats().data());
  }
  resize_file(path_ / metrics_file,
              std::clamp<int64_t>(state.value("metrics_bytes", int64_t{0}), 0, metrics_->size()));
  return state;
}

void RunFolder::save(const io::TensorMap& tensors, nlohmann::json state) {
  metrics_->flush();
  state["format"] = run_format;
  state["metrics_bytes"] = metrics_->size();
  io::write_safetensors(path_ / checkpoint_file, tensors, state.dump());
  description_["has_checkpoint"] = true;
  describe();
}

void RunFolder::note_divergence() {
  description_["diverged"] = true;
  describe();
}

void RunFolder::describe() const {
  io::write_json(path_ / run_file, description_);
}

bool RunFolder::has_model() const {
  return std::ranges::any_of(std::array{"model", "grille", "adapter_model"}, [&](const char* name) {
    return exists(path_ / fmt::format("{}.safetensors", name));
  });
}

void RunFolder::log(const nlohmann::ordered_json& metrics) {
  metrics_->write(metrics.dump() + '\n');
}

}  // namespace grille::train
