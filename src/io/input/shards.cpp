#include "grille/io/shards.h"

#include <glob.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "grille/io/file.h"
#include "offered/core/map_to_vector.h"
#include "offered/io/data_input.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille::io {
namespace {

namespace fs = std::filesystem;

/// What the hub, `datasets` and Spark put beside the shards.
bool is_about_the_data(const fs::path& file) {
  return file.filename().string().starts_with('_') ||
         is_one_of(lower_case(file.stem().string()), "readme license licence dataset_info dataset_infos") ||
         is_one_of(file.filename().string(), "state.json dataset_dict.json");
}

/// A whole data set's folder would have a model train on its test.
void check_one_split(const fs::path& folder, std::span<const fs::path> files) {
  std::set<std::string> splits;
  for (const fs::path& file : files) {
    std::string name = lower_case(file.lexically_relative(folder).string());
    std::ranges::replace_if(name, [](char letter) { return letter < 'a' || letter > 'z'; }, ' ');
    const std::vector<std::string_view> words = split(name, ' ');
    const auto named = std::ranges::find_if(words, [](std::string_view word) {
      return is_one_of(word,
                       "train training trainset test testing testset valid validation val dev devset eval "
                       "evaluation holdout heldout unsupervised");
    });
    if (named != words.end()) splits.emplace(*named);
  }
  if (splits.size() > 1)
    fail_in(folder, "this folder holds the splits {}. Name the files, or a pattern such as '{}'.",
            quote_all(std::vector(splits.begin(), splits.end())), (folder / "*train*").string());
}

std::vector<fs::path> shards_in(const fs::path& folder, const Observer& observer) {
  std::vector<fs::path> files;
  std::vector<std::string> skipped;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::follow_directory_symlink, error);
  for (; !error && entry != end(entry); entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (std::error_code ignored; name.starts_with('.') || is_about_the_data(entry->path())) {
      entry.disable_recursion_pending();
      skipped.push_back(name);
    } else if (!entry->is_directory(ignored)) {
      files.push_back(entry->path());
    }
  }
  if (error) fail_in(folder, "cannot read: {}", system_cause(error.value()));
  if (files.empty()) fail_in(folder, "this is a folder with no data files");
  std::ranges::sort(files);
  std::ranges::sort(skipped);
  check_one_split(folder, files);
  std::map<std::string, std::string> kinds;  // each with its first file
  for (const fs::path& file : files) kinds.emplace(extension_of(uncompressed_name(file)), file.filename());
  const auto firsts = map_to_vector(kinds, [](const auto& kind) { return kind.second; });
  if (kinds.size() > 1)
    observer.warn(about(folder,
                        "files of several kinds are read as data, such as {}. To choose, give a pattern.",
                        quote_all(firsts)));
  if (!skipped.empty()) observer.warn(about(folder, "not read as data: {}.", quote_all(skipped)));
  return files;
}

/// The names that `name` lists or matches; none if it is neither a list nor a pattern.
std::vector<std::string> names_in(const std::string& name) {
  if (name.starts_with("[\"")) {
    const auto list = nlohmann::json::parse(name, nullptr, false);
    if (list.is_array() && std::ranges::all_of(list, &nlohmann::json::is_string)) return list;
  }
  if (name.find_first_of("*?[") == std::string::npos) return {};
  glob_t found{};
  glob(name.c_str(), GLOB_NOSORT, nullptr, &found);
  std::vector<std::string> names(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  std::ranges::sort(names);
  return names;
}

}  // namespace

std::string shard_list(std::span<const std::string> names) {
  if (names.size() == 1) return names[0];
  return nlohmann::json(std::vector(names.begin(), names.end()))
      .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

bool names_data(const fs::path& name) {
  if (name == "-" || exists(quiet_status(name))) return true;
  const std::vector<std::string> names = names_in(name);
  return !names.empty() &&
         std::ranges::all_of(names, [&](const std::string& own) { return own != name && names_data(own); });
}

std::vector<fs::path> shards_of(const fs::path& name, const Observer& observer) {
  std::error_code ignored;
  if (name == "-") return {name};
  if (is_directory(name, ignored)) return shards_in(name, observer);
  if (exists(symlink_status(name, ignored))) return {name};
  std::vector<fs::path> files;
  for (const std::string& own : names_in(name))
    std::ranges::copy(shards_of(own, observer), back_inserter(files));
  return files.empty() ? std::vector{name} : files;
}

}  // namespace grille::io
