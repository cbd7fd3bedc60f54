// Film-review sentiment with the flags and output files of CMU's minllama script, on grille's public API.
//
//   run_llama --option prompt --pretrained-model-path stories42M.pt --batch_size 10 --use_attn_mask
//       --dev data/sst-dev.txt --test data/sst-test.txt --label-names data/sst-label-mapping.json

#include <grille/core/error.h>
#include <grille/core/threads.h>
#include <grille/infer/accuracy.h>
#include <grille/infer/classify.h>
#include <grille/infer/generate.h>
#include <grille/io/data_file.h>
#include <grille/io/file.h>
#include <grille/io/npy.h>
#include <grille/mask/parse.h>
#include <grille/report/classification.h>
#include <grille/report/console.h>
#include <grille/train/train.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <sstream>

namespace {

struct Split {
  std::string name;
  std::string data;
  std::string out;
  std::vector<std::string> texts;
  std::vector<std::optional<int>> gold;
};

struct Settings {
  std::string option = "prompt";
  std::string model = "stories42M.pt";
  std::string tokenizer;
  std::optional<grille::Mask> mask;
  std::string label_names = "data/cfimdb-label-mapping.json";
  std::vector<Split> splits = {{"dev", "data/cfimdb-dev.txt"}, {"test", "data/cfimdb-test.txt"}};
  int64_t batch_size = 8;
  bool use_attn_mask = false;
  std::string train = "data/cfimdb-train.txt";
  int64_t epochs = 5;
  double lr = 2e-5;
  int64_t seed = 1337;
  int64_t lora_rank = 4;
  double lora_alpha = 1;
  std::string run_folder;
  bool resume = false;
  std::string prompt = "I put off seeing this film for years, and now that I have, I must say that it is";
  std::vector<std::string> generated = {"generated-sentence-temp-0.txt", "generated-sentence-temp-1.txt"};
};

// "bad or good", or "awful, bad, average, good, or excellent".
std::string template_for(const std::vector<std::string>& labels) {
  std::string list;
  for (size_t index = 0; index < labels.size(); ++index) {
    if (index > 0) list += labels.size() > 2 ? ", " : " ";
    list += (index + 1 == labels.size() ? "or " : "") + labels[index];
  }
  return "{text} Is this movie " + list + "? This movie is ";
}

void check_outputs(const Settings& settings, const std::string& one, const std::string& other) {
  for (const std::string& out : {one, other}) {
    grille::io::check_writable(out);
    for (const std::string& input : {settings.splits[0].data, settings.splits[1].data, settings.train,
                                     settings.label_names, settings.model, settings.tokenizer})
      grille::io::check_not_an_input(out, input);
  }
  if (std::filesystem::absolute(one).lexically_normal() ==
      std::filesystem::absolute(other).lexically_normal())
    throw grille::Error("The two outputs name the same file.");
}

void generate(const Settings& settings, const grille::Observer& observer) {
  check_outputs(settings, settings.generated[0], settings.generated[1]);
  const auto model = grille::LanguageModel::load(settings.model, settings.tokenizer, observer);
  for (const int temperature : {0, 1}) {
    const grille::Sampling sampling{.temperature = static_cast<double>(temperature),
                                    .seed = static_cast<uint64_t>(settings.seed)};
    const std::string text =
        settings.prompt +
        grille::generate(model, settings.prompt, {75, sampling, settings.mask}, observer).text;
    grille::io::write_file(settings.generated[temperature], text + '\n');
    std::printf("temperature %d: %s\nwrote %s\n", temperature, grille::report::printable(text, true).c_str(),
                settings.generated[temperature].c_str());
  }
}

/// Returns the folder of the model that did best on the dev set.
std::string fine_tune(const Settings& settings, const std::vector<std::string>& labels,
                      const grille::Observer& observer) {
  grille::train::Recipe recipe{
      .source = "--option " + settings.option,
      .seed = settings.seed,
      .objective = "classify",
      .model = {.from = settings.model},
      .data = {.train = settings.train,
               .valid = settings.splits[0].data,
               .labels = labels,
               .padding = settings.use_attn_mask ? "removed" : "attended"},
      .train = {.epochs = settings.epochs, .batch = settings.batch_size, .lr = settings.lr}};
  if (!settings.tokenizer.empty()) recipe.data.tokenizer = settings.tokenizer;
  if (settings.mask) recipe.mask = {settings.mask->to_full_text()};
  if (settings.option == "lora") recipe.lora = {settings.lora_rank, settings.lora_alpha};
  std::ostringstream usual;
  usual << settings.option << '-' << settings.epochs << '-' << settings.lr
        << (settings.use_attn_mask ? "-masked" : "");
  std::string folder = settings.run_folder.empty() ? usual.str() : settings.run_folder;
  grille::train::run(recipe, {folder, settings.resume}, observer);
  std::printf("saved the model in %s\n", folder.c_str());
  return folder;
}

void read_splits(Settings& settings, const std::vector<std::string>& labels,
                 const grille::Observer& observer) {
  const std::string dev_name = std::filesystem::path(settings.splits[0].data).filename();
  const bool is_advanced = settings.use_attn_mask && settings.option == "prompt";
  const char* kind = is_advanced                   ? "advanced"
                     : settings.option == "prompt" ? "prompting"
                     : settings.option == "lora"   ? "lora"
                                                   : "finetuning";
  for (Split& split : settings.splits) {
    const std::string usual =
        dev_name.substr(0, dev_name.find('-')) + "-" + split.name + "-" + kind + "-output.txt";
    if (is_advanced && !split.out.empty() && split.out != usual)
      observer.warn("--use_attn_mask writes " + usual + " and leaves --" + split.name + "_out as it is.");
    if (is_advanced || split.out.empty()) split.out = usual;
    const std::vector<grille::io::Example> rows = grille::io::read_examples(split.data, {}, observer);
    split.gold = grille::io::gold_labels(rows, {labels}, split.data, observer);
    for (const grille::io::Example& row : rows) split.texts.push_back(row.text);
  }
  check_outputs(settings, settings.splits[0].out, settings.splits[1].out);
}

void classify(Settings& settings, const grille::Observer& observer) {
  grille::ClassifyOptions options{
      .labels = grille::io::read_label_names(settings.label_names),
      .mask = settings.mask,
      .padding = settings.use_attn_mask ? grille::Padding::masked : grille::Padding::attended,
      .batch_size = settings.batch_size,
      .pad_side = grille::Side::right};
  const bool prompts = settings.option == "prompt";
  if (prompts) options.prompt_template = template_for(options.labels);
  grille::check(options);
  read_splits(settings, options.labels, observer);
  const auto model =
      prompts ? grille::LanguageModel::load(settings.model, settings.tokenizer, observer)
              : grille::LanguageModel::load(fine_tune(settings, options.labels, observer), {}, observer);
  for (const Split& split : settings.splits) {
    const grille::Classification result = grille::classify(model, split.texts, options, observer);
    std::vector<std::string> texts = split.texts;
    for (std::string& text : texts) text = grille::fill_template(options.prompt_template, text);
    grille::io::write_file(split.out, grille::report::predictions_as_lines({result, options.labels, texts}));
    const auto label_count = static_cast<int>(options.labels.size());
    if (const auto accuracy = grille::measure_accuracy(result.predictions, split.gold, label_count, observer))
      std::printf("%s acc :: %.3f\n", split.name.c_str(), accuracy->value);
    std::printf("wrote %s\n", split.out.c_str());
  }
}

int run(int argc, char** argv) {
  Settings settings;
  std::string mask;
  int64_t threads = grille::thread_count();
  CLI::App app("Classify film reviews with a pretrained Llama, by prompting or fine-tuning it.");
  app.option_defaults()->always_capture_default();
  app.add_option("--option", settings.option, "What to do")
      ->check(CLI::IsMember({"generate", "prompt", "finetune", "lora"}));
  app.add_option("--pretrained-model-path", settings.model, "A checkpoint file, a folder or a hub name");
  app.add_option("--tokenizer", settings.tokenizer, "A tokenizer that does not lie beside the model");
  app.add_option("--mask", mask, "Run under this mask instead of the model's own");
  app.add_option("--threads", threads, "Threads to use");
  // A group's name lists the options that its flags apply to.
  app.option_defaults()->group("For prompt, finetune, lora");
  app.add_option("--label-names", settings.label_names, "A JSON file of label names");
  app.add_option("--batch_size", settings.batch_size, "Texts that are padded together");
  app.add_flag("--use_attn_mask", settings.use_attn_mask,
               "Hide the pads; prompt then writes DATASET-SPLIT-advanced-output.txt");
  for (Split& split : settings.splits) {
    app.add_option("--" + split.name, split.data, "A file of 'label ||| text' lines");
    app.add_option("--" + split.name + "_out", split.out,
                   "Default: DATASET-" + split.name + "-KIND-output.txt");
  }
  app.option_defaults()->group("For finetune, lora");
  app.add_option("--train", settings.train, "A file of 'label ||| text' lines");
  app.add_option("--epochs", settings.epochs, "Passes over it");
  app.add_option("--lr", settings.lr, "The peak learning rate");
  app.add_option("--out", settings.run_folder, "The model's folder (default: OPTION-EPOCHS-LR)");
  app.add_flag("--resume", settings.resume, "Continue the run in that folder");
  app.option_defaults()->group("For lora");
  app.add_option("--lora_rank", settings.lora_rank, "The rank of each update");
  app.add_option("--lora_alpha", settings.lora_alpha, "An update is scaled by alpha / rank");
  app.option_defaults()->group("For generate, finetune, lora");
  app.add_option("--seed", settings.seed, "Of the sample, or of the head and the batches");
  app.option_defaults()->group("For generate");
  app.add_option("--prompt", settings.prompt, "The text to continue");
  app.add_option("--generated_sentence_low_temp_out", settings.generated[0], "Gets the greedy text");
  app.add_option("--generated_sentence_high_temp_out", settings.generated[1], "Gets the sampled text");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  }

  const grille::Observer observer = grille::report::console_observer(stderr);
  // minllama's commands pass the same flags to every option, so these are no error.
  for (const CLI::Option* flag : app.parse_order()) {
    if (flag->get_group().starts_with("For") && flag->get_group().find(settings.option) == std::string::npos)
      observer.warn(flag->get_name() + " has no effect with --option " + settings.option + ".");
  }
  grille::set_thread_count(threads);
  if (app.count("--mask") > 0) settings.mask = grille::parse_mask(mask, grille::io::read_npy_mask);
  if (settings.option == "generate") {
    generate(settings, observer);
  } else {
    classify(settings, observer);
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "run_llama: %s\n", error.what());
    return 2;
  }
}
