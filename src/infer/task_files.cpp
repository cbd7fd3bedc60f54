#include <algorithm>
#include <nlohmann/json.hpp>

#include "grille/infer/tasks.h"
#include "offered/core/map_to_vector.h"
#include "offered/core/nearest.h"
#include "offered/io/data_input.h"
#include "offered/io/json_file.h"
#include "offered/io/labels.h"
#include "offered/io/message.h"
#include "offered/io/strings.h"

namespace grille {
namespace {

using nlohmann::json;

/// One row of a task's file, in any of the forms in which its set is published.
class TaskRow {
 public:
  TaskRow(const json& row, const std::filesystem::path& path, int64_t line)
      : row_(row), path_(path), line_(line) {}

  TaskItem read(std::string_view task) const {
    if (task == "piqa" && row_.contains("goal"))
      return asked(question(text({"goal"})), {text({"sol1"}), text({"sol2"})}, {});
    if (task == "winogrande" && row_.contains("sentence")) return with_blank();
    if (row_.contains("context_options") && (task == "winogrande" || task == "choice"))
      return with_contexts(texts(row_["context_options"]), text({"continuation"}), false);
    if (task == "winogrande") refuse("it has neither a 'sentence' nor 'context_options'");

    // AI2 nests the choices in the question, and the hub keeps their texts and letters in two lists.
    const bool is_nested = row_.contains("question") && row_["question"].is_object();
    const TaskRow inner(is_nested ? row_["question"] : row_, path_, line_);
    if (row_.contains("context") || row_.contains("passage"))
      refuse("its context or passage would be left out. Put that into the question.");
    const std::string stem = inner.text({"question", "query", "question_stem", "stem"});
    const json& choices = inner.member({"choices", "options"});
    std::vector<std::string> spellings;
    std::vector<std::string> letters;
    if (choices.is_object()) {
      const TaskRow lists(choices, path_, line_);
      spellings = texts(lists.member({"text"}));
      letters = texts(lists.member({"label"}));
    } else if (choices.is_array() && !choices.empty() && choices[0].is_object()) {
      for (const json& choice : choices) {
        spellings.push_back(TaskRow(choice, path_, line_).text({"text"}));
        letters.push_back(TaskRow(choice, path_, line_).text({"label"}));
      }
    } else {
      spellings = texts(choices);
    }
    if (task != "arc" && task != "piqa") return asked(stem, spellings, letters);
    // llm-foundry's rows begin with the prompt's first word already.
    const std::string_view bare = row_.contains("query") && stem.starts_with("Question: ")
                                      ? io::trim(std::string_view(stem).substr(10))
                                      : stem;
    return asked(question(bare), spellings, letters);
  }

 private:
  [[noreturn]] void refuse(const std::string& cause) const {
    io::fail_in(path_, "line {}: {}", line_, cause);
  }

  static std::string question(std::string_view stem) { return fmt::format("Question: {}\nAnswer:", stem); }

  const json* find(std::initializer_list<const char*> names) const {
    const char* found = nullptr;
    for (const char* name : names) {
      if (!row_.contains(name) || row_[name].is_null()) continue;
      if (found != nullptr && row_[found] != row_[name])
        refuse(fmt::format("'{}' and '{}' differ, and either could be meant. Keep one.", found, name));
      found = name;
    }
    return found == nullptr ? nullptr : &row_[found];
  }

  const json& member(std::initializer_list<const char*> names) const {
    const json* found = find(names);
    if (found == nullptr)
      refuse(fmt::format("the key '{}' is missing or null. Is this the task's file?", *names.begin()));
    return *found;
  }

  std::string spelling(const json& value) const {
    if (!value.is_string() && !value.is_number()) refuse(io::quote(value.dump()) + " is not a text");
    return value.is_string() ? value.get<std::string>() : value.dump();
  }

  std::string text(std::initializer_list<const char*> names) const { return spelling(member(names)); }

  std::vector<std::string> texts(const json& list) const {
    if (!list.is_array()) refuse(io::quote(list.dump()) + " is not a list");
    return map_to_vector(list, [&](const json& value) { return spelling(value); });
  }

  std::optional<int> answer(std::span<const std::string> spellings, std::span<const std::string> letters,
                            bool from_one) const {
    if (spellings.size() < 2) refuse("an item needs two choices or more");
    if (!letters.empty() && letters.size() != spellings.size())
      refuse(fmt::format("there are {} labels for {} choices", letters.size(), spellings.size()));
    const json* given = find({"gold", "answerKey", "answer", "label"});
    if (given == nullptr || *given == json("") || *given == -1)
      return std::nullopt;  // as test splits have it
    if (!given->is_string() && !given->is_number())
      refuse(fmt::format("the answer is {}, but must be an index, a letter or a choice's text",
                         io::quote(given->dump())));
    const std::string key(io::trim(spelling(*given)));
    const auto place_in = [&](std::span<const std::string> list) {
      return std::ranges::find(list, key) - list.begin();
    };
    if (place_in(letters) < std::ssize(letters)) return place_in(letters);
    const bool is_letter = key.size() == 1 && key[0] >= 'A' && key[0] <= 'Z';
    const int64_t index =
        is_letter ? key[0] - 'A' : io::parse_whole_number(key).value_or(-1) - (from_one ? 1 : 0);
    const bool is_index = index >= 0 && index < std::ssize(spellings);
    // A bare number is an index, unless the choices are bare numbers too.
    const json* choices = find({"choices", "options"});
    const bool has_numbers =
        choices != nullptr && choices->is_array() && !choices->empty() && choices->at(0).is_number();
    const bool is_text = (given->is_string() || has_numbers) && place_in(spellings) < std::ssize(spellings);
    if (is_text && is_index && index != place_in(spellings))
      refuse(fmt::format("the answer {} could be a choice's text or its place. Give its letter, from A.",
                         io::quote(key)));
    if (!is_text && io::absence_in(key) != io::Absence::no) return std::nullopt;
    if (!is_text && !is_index)
      refuse(fmt::format("the answer {} is none of the {} choices, which count from {}", io::quote(key),
                         spellings.size(), from_one ? 1 : 0));
    return is_text ? place_in(spellings) : index;
  }

  TaskItem asked(const std::string& context, const std::vector<std::string>& spellings,
                 const std::vector<std::string>& letters) const {
    TaskItem item{.gold = answer(spellings, letters, false), .line = line_};
    for (const std::string& choice : spellings) item.choices.push_back({context, " " + choice});
    return item;
  }

  TaskItem with_contexts(const std::vector<std::string>& contexts, std::string_view ending,
                         bool from_one) const {
    TaskItem item{.gold = answer(contexts, {}, from_one), .line = line_};
    for (const std::string& context : contexts) item.choices.push_back({context, " " + std::string(ending)});
    return item;
  }

  TaskItem with_blank() const {
    const std::string sentence = text({"sentence"});
    const size_t blank = sentence.find('_');
    if (blank == std::string::npos) refuse("the sentence has no _ for the blank");
    const std::string start = sentence.substr(0, blank);
    return with_contexts({start + text({"option1"}), start + text({"option2"})},
                         io::trim(std::string_view(sentence).substr(blank + 1)), true);
  }

  const json& row_;
  const std::filesystem::path& path_;
  int64_t line_;
};

std::vector<TaskItem> read_lambada(const std::filesystem::path& path, const TaskFileOptions& options,
                                   const Observer& observer) {
  if (!options.labels.empty()) fail("eval: lambada's answers are its last words, so it takes no labels.");
  std::vector<TaskItem> items;
  for (const io::Example& row : io::read_examples(path,
                                                  {.format = options.format,
                                                   .text_column = options.text_column,
                                                   .encoding = options.encoding,
                                                   .uses_labels = false},
                                                  observer)) {
    const size_t space = row.text.rfind(' ');
    if (space == std::string::npos || space + 1 == row.text.size())
      io::fail_in(path, "line {}: the text needs two words or more, and no space after the last", row.line);
    items.push_back({{{row.text.substr(0, space), row.text.substr(space)}}, 0, row.line});
  }
  return items;
}

void add_answers(std::vector<TaskItem>& items, const std::filesystem::path& path, int first,
                 const Observer& observer) {
  const std::vector<io::Example> rows = io::read_examples(path, {.format = "lines"}, observer);
  if (rows.size() != items.size())
    io::fail_in(path, "it has {} answers for {} items", rows.size(), items.size());
  int64_t replaced = 0;
  for (size_t index = 0; index < rows.size(); ++index) {
    if (io::absence_in(io::trim(rows[index].text)) != io::Absence::no) continue;
    const int64_t answer = io::parse_whole_number(io::trim(rows[index].text)).value_or(-1) - first;
    if (answer < 0 || answer >= std::ssize(items[index].choices))
      io::fail_in(path, "line {}: {} is not the number of a choice, counted from {}", rows[index].line,
                  io::quote(rows[index].text), first);
    if (items[index].gold && items[index].gold != answer) ++replaced;
    items[index].gold = answer;
  }
  if (replaced > 0)
    observer.warn(
        io::about(path, "{} of its answers differ from the rows' own, and replace them.", replaced));
}

}  // namespace

std::vector<TaskItem> read_task(std::string_view task, const std::filesystem::path& path,
                                const TaskFileOptions& options, const Observer& observer) {
  if (std::ranges::count(task_names, task) == 0)
    fail("eval: there is no task '{}'. {}", task, suggest(task, task_names));
  if (task == "lambada") return read_lambada(path, options, observer);
  if (!options.format.empty() || !options.text_column.empty())
    fail("eval: neither {} nor {} applies to the task {}.", option("format"), option("text_column"), task);
  std::vector<TaskItem> items;
  io::for_each_json_object(path, options.encoding, observer,
                           [&](const json& row, const std::filesystem::path& shard, int64_t line) {
                             items.push_back(TaskRow(io::with_lower_keys(row), shard, line).read(task));
                           });
  if (items.empty()) io::fail_in(path, "the file has no rows");
  const auto has_answer = [](const TaskItem& item) { return item.gold.has_value(); };
  const std::filesystem::path beside =
      path.parent_path() / (io::uncompressed_name(path).stem().string() + "-labels.lst");
  if (!options.labels.empty() ||
      (std::ranges::none_of(items, has_answer) && exists(io::quiet_status(beside))))
    add_answers(items, options.labels.empty() ? beside.string() : options.labels,
                task == "winogrande" ? 1 : 0, observer);
  else if (exists(io::quiet_status(beside)))
    observer.warn(io::about(beside, "it is not read, since the rows have answers. To use it, pass {}.",
                            option("labels")));
  if (const auto first = std::ranges::find_if_not(items, has_answer); first != items.end()) {
    observer.warn(io::about(
        path, "{} of {} items have no answer, first on line {}, and do not count towards the accuracy.",
        std::ssize(items) - std::ranges::count_if(items, has_answer), items.size(), first->line));
  }
  return items;
}

}  // namespace grille
