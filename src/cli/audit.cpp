#include <nlohmann/json.hpp>

#include "cli/shared.h"
#include "grille/audit/model_subject.h"
#include "grille/core/threads.h"
#include "grille/io/npy.h"
#include "grille/mask/parse.h"
#include "grille/report/audit.h"
#include "offered/core/fail.h"
#include "offered/io/python_helper.h"
#include "offered/io/strings.h"

namespace grille::cli {
namespace {

struct AuditFlags {
  std::string model;
  std::string transformers;
  std::string dtype;
  std::string mask;
  std::string declare;
  std::string checks;
  std::string modes;
  std::string calls;
  std::string lengths;
  std::string pad_side;
  bool thorough = false;
  std::optional<double> tolerance;
  std::optional<int64_t> seed;
  std::optional<int64_t> threads;
  std::string out;
  bool json = false;
  std::string fail_on;
  bool strict = false;
};

std::vector<std::string> names_in(const std::string& list) {
  std::vector<std::string> names;
  if (list.empty()) return names;
  for (const std::string_view name : io::split(list, ',')) names.emplace_back(io::trim(name));
  return names;
}

audit::Options audit_options_of(const AuditFlags& flags) {
  audit::Options options{.checks = names_in(flags.checks),
                         .modes = names_in(flags.modes),
                         .calls = names_in(flags.calls),
                         .pad_side = flags.pad_side,
                         .thorough = flags.thorough,
                         .tolerance = flags.tolerance,
                         .seed = static_cast<uint64_t>(flags.seed.value_or(0))};
  for (const std::string& text : names_in(flags.lengths)) {
    const std::optional<int64_t> length = io::parse_integer(text);
    if (!length) fail("audit: --lengths takes whole numbers such as 19,600, not '{}'.", text);
    options.lengths.push_back(*length);
  }
  return options;
}

// PyTorch models run in Python.
[[noreturn]] void hand_to_python(const AuditFlags& flags, const audit::Options& options) {
  using nlohmann::json;
  if (!flags.mask.empty() && !flags.declare.empty())
    fail(
        "audit: a transformers model runs under its own mask, so --mask and --declare both declare. Give "
        "one.");
  json keywords = {{"thorough", options.thorough}, {"seed", options.seed}};
  if (!flags.mask.empty() || !flags.declare.empty()) keywords["mask"] = flags.mask + flags.declare;
  if (!options.checks.empty()) keywords["checks"] = options.checks;
  if (!options.modes.empty()) keywords["modes"] = options.modes;
  if (!options.calls.empty()) keywords["calls"] = options.calls;
  if (!options.lengths.empty()) keywords["lengths"] = options.lengths;
  if (!options.pad_side.empty()) keywords["pad_side"] = options.pad_side;
  if (options.tolerance) keywords["tolerance"] = *options.tolerance;
  const std::string request = json{
      {"name", flags.transformers},
      {"dtype", flags.dtype},
      {"threads", flags.threads.value_or(0)},
      {"out", flags.out == "-" ? "" : flags.out},
      {"json", flags.json},
      {"fail_on", flags.fail_on.empty() ? "hazard" : flags.fail_on},
      {"strict", flags.strict},
      {"keywords", keywords}}.dump();
  io::hand_over({"grille-audit-transformers", "audit: --transformers", "transformers"}, request);
}

int run(const AuditFlags& flags, const Observer& observer) {
  if (flags.model.empty() == flags.transformers.empty())
    fail("audit: give either --model or --transformers.");
  const audit::Options options = audit_options_of(flags);
  audit::ModelSetting setting{.source = flags.model};
  if (!flags.mask.empty()) setting.mask = parse_mask(flags.mask, io::read_npy_mask);
  if (!flags.declare.empty()) setting.declared = parse_mask(flags.declare, io::read_npy_mask);
  if (flags.threads) set_thread_count(*flags.threads);
  check_out(flags.out, {flags.model + flags.transformers});
  if (!flags.transformers.empty()) hand_to_python(flags, options);
  if (!flags.dtype.empty()) fail("audit: --dtype is for --transformers. grille's own arithmetic is f32.");

  // Only a masked model needs its tokenizer, for the mask token.
  const Model model = Model::load(flags.model, observer);
  const auto subject =
      model.config().predicts == Predicts::masked
          ? audit::subject_of(
                LanguageModel{model, Tokenizer::load(find_tokenizer(flags.model, observer), observer)},
                setting, observer)
          : audit::subject_of(model, setting, observer);
  const audit::Report result = audit::run(*subject, options, observer);
  const std::string printed =
      flags.json ? report::audit_as_json(result) + '\n' : report::audit_as_text(result);
  deliver(printed, flags.out,
          [&] { return flags.out == "-" ? printed : report::audit_as_file(result, flags.out); });
  return result.fails(flags.fail_on == "error" ? audit::Severity::error : audit::Severity::hazard,
                      flags.strict)
             ? 1
             : 0;
}

}  // namespace

Command audit_command() {
  const auto flags = std::make_shared<AuditFlags>();
  return {
      "audit",
      "Probe a model for mask faults; the exit status is 1 if it has one",
      "grille audit --transformers openai-community/gpt2 --out report.html",
      {{"--model", &flags->model, "A model to run on grille: a hub name, a folder or a checkpoint file"},
       {"--transformers", &flags->transformers, "A model to run on transformers: a hub name or a folder"},
       {"--dtype",
        &flags->dtype,
        "For --transformers (default: float32)",
        false,
        {"float32", "float16", "bfloat16"}},
       {"--mask", &flags->mask, "The declared mask. A --model also runs under it"},
       {"--declare", &flags->declare, "Hold a --model to this mask instead of the one that it runs under"},
       {"--checks", &flags->checks,
        "Some of future,padding,packing,cache,batch,nan,generate,missing (default: all)"},
       {"--modes", &flags->modes, "Some of the modes that the report names, such as sdpa,eager"},
       {"--calls", &flags->calls,
        "Some of the ways to pass pads, documents and caches that the report names"},
       {"--lengths", &flags->lengths, "The lengths to probe (default: 19,128,523)"},
       {"--pad-side",
        &flags->pad_side,
        "Put pads on this side only (default: both)",
        false,
        {"left", "right"}},
       {"--thorough", &flags->thorough, "Probe many more cut points, and a length past 1,024"},
       {"--tolerance", &flags->tolerance,
        "The largest difference that is no fault (default: from the measured noise)"},
       {"--fail-on",
        &flags->fail_on,
        "The least severity that gives the exit status 1 (default: hazard)",
        false,
        {"hazard", "error"}},
       {"--strict", &flags->strict, "Also fail on what could not be probed"},
       {"--seed", &flags->seed, "Of the tokens and the dropout (default: 0)"},
       threads_flag(flags->threads),
       {"--out", &flags->out, "Also write the report: .html, .json, else text"},
       json_flag(flags->json)},
      [flags](const Observer& observer) { return run(*flags, observer); }};
}

}  // namespace grille::cli
