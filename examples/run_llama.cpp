// Zero-shot sentiment with the flags and output files of CMU's minllama script, on grille's public API.
//
//   run_llama --option prompt --pretrained-model-path stories42M.pt --batch_size 10 --use_attn_mask
//       --dev data/sst-dev.txt --test data/sst-test.txt --label-names data/sst-label-mapping.json

#include <grille/core/error.h>
#include <grille/core/threads.h>
#include <grille/infer/accuracy.h>
#include <grille/infer/classify.h>
#include <grille/io/data_file.h>
#include <grille/io/file.h>
#include <grille/io/npy.h>
#include <grille/mask/parse.h>
#include <grille/report/classification.h>
#include <grille/report/console.h>

#include <CLI/CLI.hpp>
#include <cstdio>

namespace {

struct Split {
  std::string name;
  std::string data;
  std::string out;
  std::vector<std::string> texts;
  std::vector<std::optional<int>> gold;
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

void evaluate(const grille::LanguageModel& model, const Split& split, const grille::ClassifyOptions& options,
              const grille::Observer& observer) {
  const grille::Classification result = grille::classify(model, split.texts, options, observer);
  std::vector<std::string> prompts = split.texts;
  for (std::string& prompt : prompts) prompt = grille::fill_template(options.prompt_template, prompt);
  grille::io::write_file(split.out, grille::report::predictions_as_lines({result, options.labels, prompts}));
  const auto label_count = static_cast<int>(options.labels.size());
  if (const auto accuracy = grille::measure_accuracy(result.predictions, split.gold, label_count, observer)) {
    std::printf("%s acc :: %.3f\n", split.name.c_str(), accuracy->value);
  }
  std::printf("wrote %s\n", split.out.c_str());
}

int run(int argc, char** argv) {
  std::string option = "prompt";
  std::string model_path = "stories42M.pt";
  std::string tokenizer;
  std::string label_names = "data/cfimdb-label-mapping.json";
  std::string mask;
  int64_t batch_size = 8;
  int64_t threads = grille::thread_count();
  bool use_attn_mask = false;
  std::vector<Split> splits = {{"dev", "data/cfimdb-dev.txt"}, {"test", "data/cfimdb-test.txt"}};

  CLI::App app("Classify film reviews with a pretrained Llama, by prompting it.");
  app.option_defaults()->always_capture_default();
  app.add_option("--option", option, "What to do")->check(CLI::IsMember({"prompt"}));
  app.add_option("--pretrained-model-path", model_path, "A checkpoint file, a folder or a hub name");
  app.add_option("--tokenizer", tokenizer, "A tokenizer that does not lie beside the model");
  app.add_option("--label-names", label_names, "A JSON file of label names");
  app.add_option("--batch_size", batch_size, "Texts that are padded together");
  app.add_flag("--use_attn_mask", use_attn_mask,
               "Hide the pads, and write DATASET-SPLIT-advanced-output.txt");
  app.add_option("--mask", mask, "Run under this mask instead of the model's own");
  app.add_option("--threads", threads, "Threads to use");
  for (Split& split : splits) {
    app.add_option("--" + split.name, split.data, "A file of 'label ||| text' lines");
    app.add_option("--" + split.name + "_out", split.out,
                   "Default: DATASET-" + split.name + "-prompting-output.txt");
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  }

  const grille::Observer observer = grille::report::console_observer(stderr);
  grille::set_thread_count(threads);
  grille::ClassifyOptions options{
      .labels = grille::io::read_label_names(label_names),
      .padding = use_attn_mask ? grille::Padding::masked : grille::Padding::attended,
      .batch_size = batch_size,
      .pad_side = grille::Side::right};
  options.prompt_template = template_for(options.labels);
  if (app.count("--mask") > 0) options.mask = grille::parse_mask(mask, grille::io::read_npy_mask);
  grille::check(options);

  const std::string dev_name = std::filesystem::path(splits[0].data).filename();
  const std::string dataset = dev_name.substr(0, dev_name.find('-'));
  for (Split& split : splits) {
    const std::string usual =
        dataset + "-" + split.name + (use_attn_mask ? "-advanced" : "-prompting") + "-output.txt";
    if (use_attn_mask && !split.out.empty() && split.out != usual) {
      observer.warn("--use_attn_mask writes " + usual + " and leaves --" + split.name + "_out as it is.");
    }
    if (use_attn_mask || split.out.empty()) split.out = usual;
    grille::io::check_writable(split.out);
    for (const std::string& input : {splits[0].data, splits[1].data, label_names, model_path, tokenizer}) {
      grille::io::check_not_an_input(split.out, input);
    }
    const std::vector<grille::io::Example> rows = grille::io::read_examples(split.data, {}, observer);
    split.gold = grille::io::gold_labels(rows, options.labels, split.data, observer);
    for (const grille::io::Example& row : rows) split.texts.push_back(row.text);
  }
  if (std::filesystem::absolute(splits[0].out).lexically_normal() ==
      std::filesystem::absolute(splits[1].out).lexically_normal()) {
    throw grille::Error("--dev_out and --test_out name the same file.");
  }
  const auto model = grille::LanguageModel::load(model_path, tokenizer, observer);
  for (const Split& split : splits) evaluate(model, split, options, observer);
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
