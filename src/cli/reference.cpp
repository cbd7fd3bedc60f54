#include "cli/reference.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "grille/train/recipe.h"
#include "offered/io/strings.h"

namespace grille::cli {
namespace {

constexpr std::string_view notice =
    "<!-- `make reference` writes this page. Change the declarations, not this file. -->";

std::string in_cell(std::string_view text) {
  return io::replaced(io::replaced(text, "|", "\\|"), "<", "&lt;");
}

std::string usage_of(const Flag& flag) {
  const Flag::Target& target = flag.target;
  if (!flag.name.starts_with("--") || std::holds_alternative<bool*>(target)) return flag.name;
  if (!flag.choices.empty()) return fmt::format("{} {{{}}}", flag.name, fmt::join(flag.choices, ","));
  return flag.name + (std::holds_alternative<std::optional<int64_t>*>(target)  ? " N"
                      : std::holds_alternative<std::optional<double>*>(target) ? " X"
                      : std::holds_alternative<DataName>(target)               ? " FILE"
                                                                               : " TEXT");
}

}  // namespace

std::string flags_page(std::span<const Command> commands) {
  std::string page = fmt::format(
      "# Flags\n\n{}\n\nEach command's `--help` prints the same. [Commands](../commands.md) explains what "
      "they do.\n",
      notice);
  for (const Command& command : commands) {
    page += fmt::format("\n## {}\n\n{}.\n\n```text\n{}\n```\n\n| flag | meaning |\n|---|---|\n", command.name,
                        command.summary, command.example);
    for (const Flag& flag : command.flags)
      page += fmt::format("| `{}` | {}{} |\n", usage_of(flag), flag.required ? "**Required.** " : "",
                          in_cell(flag.help));
  }
  return page;
}

std::string recipe_page() {
  std::map<std::string, std::string> rows;
  std::vector<std::string> tables;
  for (const train::KeyHelp& key : train::help_on_keys()) {
    const size_t dot = key.name.find('.');
    const std::string table = dot == std::string::npos ? "Top level" : "[" + key.name.substr(0, dot) + "]";
    if (!rows.contains(table)) tables.push_back(table);
    rows[table] +=
        fmt::format("| `{}` | {} | {}{} |\n", key.name, key.fallback.empty() ? "" : "`" + key.fallback + "`",
                    in_cell(key.meaning),
                    key.choices.empty() ? "" : fmt::format(" One of `{}`.", fmt::join(key.choices, "`, `")));
  }
  std::string page = fmt::format(
      "# Recipe keys\n\n{}\n\n`grille train --help` prints the same. [Training](../training.md) explains "
      "recipes, and "
      "[Studies](../studies.md#the-file) the keys that a study adds.\n",
      notice);
  for (const std::string& table : tables)
    page += fmt::format("\n## {}\n\n| key | default | meaning |\n|---|---|---|\n{}", table, rows[table]);
  return page;
}

}  // namespace grille::cli
