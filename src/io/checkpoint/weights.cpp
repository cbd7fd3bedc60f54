#include <nlohmann/json.hpp>
#include <set>

#include "grille/io/checkpoint.h"
#include "io/relative_name.h"
#include "offered/io/json_file.h"
#include "offered/io/message.h"
#include "offered/io/weight_files.h"

namespace grille::io {
namespace {

namespace fs = std::filesystem;

using Reader = Weights (*)(const fs::path&);
using Names = std::set<std::string>;

/// The names of the tensors in each shard.
std::map<std::string, Names> read_index(const fs::path& path) {
  const nlohmann::json index = read_json(path);
  const auto map = index.find("weight_map");
  if (map == index.end() || !map->is_object()) fail_in(path, "the index has no weight_map");
  std::map<std::string, Names> shards;
  for (auto item = map->begin(); item != map->end(); ++item) {
    if (!item->is_string()) fail_in(path, "the index names no shard for the tensor {}", quote(item.key()));
    const auto& shard = item->get_ref<const std::string&>();
    if (!stays_inside(shard)) fail_in(path, "the shard {} lies outside the model's folder", quote(shard));
    shards[shard].insert(item.key());
  }
  return shards;
}

void check_shard(const Weights& shard, Names expected, const fs::path& path) {
  const auto tick_off = [&](const auto& tensors) {
    for (const auto& [name, value] : tensors) {
      if (expected.erase(name) == 0) {
        fail_in(path, "it holds the tensor {}, which the index does not place there", quote(name));
      }
    }
  };
  tick_off(shard.tensors);
  tick_off(shard.unsupported);
  if (!expected.empty()) {
    fail_in(path, "it lacks the tensor {}, which the index places there", quote(*expected.begin()));
  }
}

Weights read_shards(const ModelFiles& files, const fs::path& index, Reader read) {
  Weights weights;
  for (const auto& [file, names] : read_index(index)) {
    const fs::path path = files.require(file);
    Weights shard = read(path);
    check_shard(shard, names, path);
    weights.tensors.merge(shard.tensors);
    weights.unsupported.merge(shard.unsupported);
  }
  return weights;
}

std::optional<Weights> read_format(const ModelFiles& files, const std::string& file, Reader read) {
  const std::optional<fs::path> whole = files.find(file);
  const std::optional<fs::path> path = whole ? whole : files.find(file + ".index.json");
  if (!path) return std::nullopt;
  Weights weights = whole ? read(*path) : read_shards(files, *path, read);
  if (weights.tensors.empty() && weights.unsupported.empty()) fail_in(*path, "it holds no tensors");
  return weights;
}

}  // namespace

Weights read_weights(const ModelFiles& files) {
  std::optional<Weights> weights = read_format(files, "model.safetensors", read_safetensors);
  if (!weights) weights = read_format(files, "pytorch_model.bin", read_torch_state);
  if (!weights) {
    fail_in(files.name(),
            "found no weights: expected model.safetensors, pytorch_model.bin or an index of shards");
  }
  return *std::move(weights);
}

}  // namespace grille::io
