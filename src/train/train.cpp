#include "grille/train/train.h"

#include <chrono>
#include <cmath>
#include <numeric>

#include "grille/core/random.h"
#include "offered/io/message.h"
#include "train/adamw.h"
#include "train/run/exchange.h"
#include "train/run/run_folder.h"
#include "train/setup.h"

namespace grille::train {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

nlohmann::json state_of(const Result& result, Cursor cursor) {
  const auto stored = [](const std::optional<Validation>& one) {
    return one ? nlohmann::json{one->step, one->loss, one->accuracy} : nlohmann::json();
  };
  return {{"step", result.step},
          {"epoch", cursor.epoch},
          {"piece", cursor.piece},
          {"loss", result.loss ? nlohmann::json(*result.loss) : nlohmann::json()},
          {"tokens", result.tokens},
          {"seconds", result.seconds},
          {"last", stored(result.last)},
          {"best", stored(result.best)},
          {"model_step", result.model_step}};
}

void take_state(const nlohmann::json& state, Result& result, Cursor& cursor) {
  const auto validation = [](const nlohmann::json& one) {
    return one.is_null() ? std::nullopt : std::optional(Validation{one.at(0), one.at(1), one.at(2)});
  };
  cursor = {state.at("epoch"), state.at("piece")};
  result.step = state.at("step");
  if (!state.at("loss").is_null()) result.loss = state.at("loss").get<double>();
  result.tokens = state.at("tokens");
  result.seconds = state.at("seconds");
  result.last = validation(state.at("last"));
  result.best = validation(state.at("best"));
  result.model_step = state.at("model_step");
}

/// Consecutive examples with about as many tokens in each part.
std::vector<std::span<Example>> even_parts(std::span<Example> examples, int64_t count) {
  int64_t total = 0;
  for (const Example& example : examples) total += std::ssize(example.sequence.tokens);
  std::vector<std::span<Example>> parts(count);
  int64_t before = 0;
  for (Example& example : examples) {
    const int64_t own = std::ssize(example.sequence.tokens);
    std::span<Example>& part = parts[(2 * before + own) * count / (2 * total)];
    part = {part.empty() ? &example : part.data(), part.size() + 1};
    before += own;
  }
  return parts;
}

class Trainer {
 public:
  Trainer(const Recipe& recipe, const Options& options, const Observer& observer)
      : options_(options),
        observer_(observer),
        setup_(recipe, observer, {.has_linear_head = began_with_linear_head(options.out)}),
        batches_(setup_.batches(Setup::Part::training)),
        optimiser_(setup_.learning(), recipe_) {
    result_.steps = setup_.steps();
    if (recipe.train.warmup >= result_.steps)
      observer.warn(fmt::format("all {} steps are warm-up.", result_.steps));
    result_.predicts_tokens = setup_.model->config().labels.empty();
    result_.has_accuracy = setup_.model->config().problem != Problem::regression;
    for (const Weight& weight : setup_.model->parameters()) {
      result_.parameters += weight->value.size();
      result_.learning_parameters += weight->learns() ? weight->value.size() : 0;
    }
    if (setup_.valid) check_validation();
    open();
    if (ranks() > 1) exchange_.emplace(*options.ranks, optimiser_.weights());
  }

  Result run() {
    constexpr double seconds_between_saves = 600;
    Clock::time_point last_save = Clock::now();
    try {
      while (!result_.finished() && !any_rank(options_.should_stop && options_.should_stop())) {
        observer_.progress({"training", result_.step, result_.steps, Progress::Unit::items, status()});
        const int64_t epoch = cursor_.epoch;
        step();
        const Count every = recipe_.train.eval_every;
        const bool is_due = every ? result_.step % *every == 0 : cursor_.epoch > epoch;
        if (setup_.valid && (is_due || result_.finished())) validate();
        const Count save_every = recipe_.train.save_every;
        if (save_every ? result_.step % *save_every == 0
                       : any_rank(seconds_since(last_save) > seconds_between_saves)) {
          save();
          last_save = Clock::now();
        }
      }
      if (result_.finished() && setup_.valid && (!result_.last || result_.last->step < result_.step)) {
        validate();
        saved_step_.reset();
      }
      save();
      if (folder_ && !folder_->has_model()) write_model();
    } catch (const Diverged&) {
      throw;
    } catch (const Error& error) {
      if (!folder_) throw;
      fail("{}{} {}", error.message(),
           std::string_view(".?").find(std::string_view(error.what()).back()) != std::string_view::npos ? ""
                                                                                                        : ".",
           saved_step_ ? fmt::format("The checkpoint of step {} is whole.", *saved_step_)
                       : "There is no checkpoint yet.");
    }
    if (result_.finished())
      observer_.progress({"training", result_.steps, result_.steps, Progress::Unit::items, status()});
    return result_;
  }

 private:
  int rank() const { return options_.ranks != nullptr ? options_.ranks->rank() : 0; }
  int ranks() const { return options_.ranks != nullptr ? options_.ranks->size() : 1; }

  /// Notes it in the folder, and gives the error to throw.
  Diverged divergence(const std::string& cause) {
    if (folder_) folder_->note_divergence();
    Message advice =
        compose("There is no checkpoint yet: start again with {} and a lower train.lr.", option("resume"));
    if (saved_step_ == result_.step) {
      advice = {{fmt::format(
          "The checkpoint of step {} is whole, but its weights give this at any rate. Start again in a new "
          "folder with a lower train.lr, or from an earlier model in model.from.",
          *saved_step_)}};
    } else if (saved_step_) {
      advice = compose(
          "Start again in a new folder with a lower train.lr. The checkpoint of step {} is whole, so if the "
          "loss was still sound there, go on with {} and a lower train.lr.",
          *saved_step_, option("resume"));
    }
    return {compose("train: {}. {}", cause, advice), cause};
  }

  void sum_over_ranks(std::span<double> values) const {
    if (ranks() > 1) options_.ranks->sum(values);
  }

  std::string from_first_rank(std::string text) const {
    if (ranks() == 1) return text;
    size_t size = text.size();
    options_.ranks->broadcast(std::as_writable_bytes(std::span(&size, 1)));
    text.resize(size);
    options_.ranks->broadcast(std::as_writable_bytes(std::span(text)));
    return text;
  }

  void open() {
    const nlohmann::json identity = setup_.identity();
    const std::string own = identity.dump() + std::to_string(result_.steps);
    if (from_first_rank(own) != own)
      fail("train: rank {} has another recipe, corpus or model than rank 0.", rank());
    io::TensorMap tensors = optimiser_.state();
    std::optional<nlohmann::json> state;
    const auto check_same = [&] { check_same_run(options_.out, setup_, has_diverged(options_.out)); };
    if (rank() == 0)
      state = folder_
                  .emplace(options_.out, options_.resume, given_keys(recipe_.given), identity,
                           setup_.tokenizer_files, check_same)
                  .restore(tensors);
    const std::string text = from_first_rank(state ? state->dump() : "");
    // Machines may differ in their last bits, so all start from one's weights.
    for (auto& [name, tensor] : tensors) {
      if (ranks() > 1 && (!text.empty() || name.starts_with("weights.")))
        options_.ranks->broadcast(tensor.bytes());
    }
    if (text.empty()) {
      if (options_.resume)
        observer_.warn("there is no checkpoint to resume from, so the run starts at step 0.");
      return;
    }
    try {
      take_state(nlohmann::json::parse(text), result_, cursor_);
      setup_.resume(nlohmann::json::parse(text));
    } catch (const nlohmann::json::exception&) {
      fail("{}: the state in its checkpoint is damaged.", options_.out.string());
    }
    if (result_.step < 0 || cursor_.piece < 0 || cursor_.piece >= batches_.pieces())
      fail("{}: the state in its checkpoint is damaged.", options_.out.string());
    if (result_.step > result_.steps)
      fail("{}: the run is at step {}, past the recipe's {}.", options_.out.string(), result_.step,
           result_.steps);
    saved_step_ = result_.step;
  }

  bool any_rank(bool says_yes) const {
    double votes = says_yes ? 1 : 0;
    sum_over_ranks({&votes, 1});
    return votes > 0;
  }

  std::string status() const {
    std::string text =
        result_.loss ? fmt::format("loss {:.4f}, {:.0f} tokens/s", *result_.loss, result_.tokens_per_second())
                     : "";
    if (!result_.last) return text;
    if (!result_.has_accuracy) return text + fmt::format(", valid loss {:.4f}", result_.last->loss);
    return text + (result_.predicts_tokens
                       ? fmt::format(", valid perplexity {:.2f}", std::exp(result_.last->loss))
                       : fmt::format(", valid accuracy {:.3f}", result_.last->accuracy));
  }

  /// Those of the next batch that has a target.
  std::vector<Example> next_examples(Cursor& cursor, uint64_t seed) const {
    std::vector<Example> examples;
    while (examples.empty())
      examples = setup_.objective->examples(*setup_.train, batches_.next(cursor), seed);
    return examples;
  }

  Losses losses_of(std::span<Example> examples, const Dropout& dropout, float weight) {
    const ExampleBatch batch(examples);
    if (Tape unrecorded; !batch.earlier.empty()) setup_.model->states(unrecorded, batch.earlier);
    return setup_.model->losses(tape_, setup_.model->states(tape_, batch.sequences, dropout), batch.targets,
                                weight);
  }

  // Every rank lays out the whole batch and runs its share, so nothing depends on how many there are.
  void step() {
    const Clock::time_point start = Clock::now();
    const int64_t epoch = cursor_.epoch;
    std::vector<Example> examples = next_examples(cursor_, fold_in(fold_in(seed_, 3), result_.step));
    int64_t tokens = 0;
    double targets = 0;
    std::vector<uint64_t> seeds;
    for (const Example& example : examples) {
      tokens += std::ssize(example.sequence.tokens);
      targets += static_cast<double>(example.targets.size());
      seeds.push_back(fold_in(fold_in(fold_in(seed_, 2), result_.step), seeds.size()));
    }
    const int64_t rounds = std::min(*recipe_.train.accumulate, std::ssize(examples));
    const std::vector<std::span<Example>> parts = even_parts(examples, rounds * ranks());
    std::array<double, 2> sums{0, -static_cast<double>(setup_.model->visible_pairs())};
    auto& [loss, pairs] = sums;
    tape_.set_recording(true);
    for (int64_t round = 0; round < rounds; ++round) {
      const std::span<Example> part = parts[round * ranks() + rank()];
      if (part.empty()) continue;
      const Dropout dropout{*recipe_.model.dropout, *recipe_.model.attention_dropout,
                            std::span(seeds).subspan(part.data() - examples.data(), part.size())};
      // Dropout draws for each example on its own.
      std::vector<Example> shared;
      if (dropout.rate == 0 && dropout.attention_rate == 0) shared = setup_.objective->shared(part);
      for (const double one :
           losses_of(shared.empty() ? part : shared, dropout, static_cast<float>(1 / targets)).each)
        loss += one / targets;
      tape_.backward([&] {
        if (exchange_ && round + 1 == rounds) exchange_->send_finished();
      });
    }
    if (exchange_) exchange_->wait();
    pairs += static_cast<double>(setup_.model->visible_pairs());
    sum_over_ranks(sums);
    const double norm = optimiser_.gradient_norm();
    if (!std::isfinite(loss) || !std::isfinite(norm))
      throw divergence(fmt::format("the {} is not finite at step {}",
                                   std::isfinite(loss) ? "gradient" : "loss", result_.step + 1));
    const double rate = learning_rate(recipe_, result_.step, result_.steps);
    optimiser_.update(result_.step, rate, norm);

    const double seconds = seconds_since(start);
    ++result_.step;
    result_.loss = loss;
    result_.tokens += tokens;
    result_.seconds += seconds;
    if (!folder_) return;
    folder_->log({{"step", result_.step},
                  {"epoch", epoch},
                  {"loss", loss},
                  {"lr", rate},
                  {"gradient_norm", norm},
                  {"tokens", result_.tokens},
                  {"visible_pairs", static_cast<int64_t>(pairs)},
                  {"tokens_per_second", std::round(static_cast<double>(tokens) / seconds)}});
  }

  void check_validation() const {
    bool is_empty = true;
    setup_.for_each_valid(
        [&](int64_t, const std::vector<Example>& examples) { return is_empty = examples.empty(); });
    if (is_empty) fail("{}: it holds nothing to predict.", recipe_.data.valid.value_or(recipe_.source));
  }

  void validate() {
    std::array<double, 3> sums{};
    auto& [loss, correct, count] = sums;
    tape_.set_recording(false);
    setup_.for_each_valid([&](int64_t index, std::vector<Example> examples) {
      if (index % ranks() != rank() || examples.empty()) return true;
      const Losses losses = losses_of(examples, {}, 1);
      sums[0] += std::accumulate(losses.each.begin(), losses.each.end(), 0.0);
      sums[1] += static_cast<double>(losses.correct);
      sums[2] += static_cast<double>(losses.each.size());
      return true;
    });
    sum_over_ranks(sums);
    if (!std::isfinite(loss))
      throw divergence(fmt::format("the validation loss is not finite at step {}", result_.step));
    const Validation now = result_.last.emplace(Validation{result_.step, loss / count, correct / count});
    const auto merit = [&](const Validation& one) {
      return std::pair(result_.predicts_tokens ? 0 : one.accuracy, -one.loss);
    };
    const bool is_best = !result_.best || merit(now) > merit(*result_.best);
    if (is_best) result_.best = now;
    if (!folder_) return;
    nlohmann::ordered_json metrics = {
        {"step", now.step}, {"valid_loss", now.loss}, {"valid_accuracy", now.accuracy}};
    if (!result_.has_accuracy) metrics.erase("valid_accuracy");
    if (result_.predicts_tokens) metrics["valid_perplexity"] = std::exp(now.loss);
    folder_->log(metrics);
    if (is_best && recipe_.train.keep != "last") write_model();
  }

  void write_model() {
    setup_.model->save(options_.out);
    result_.model_step = result_.step;
  }

  // Weights count as good once they have given a finite loss, so they are tried before they replace good
  // ones.
  void check_weights() {
    Cursor cursor = cursor_;
    std::vector<Example> examples = next_examples(cursor, 0);
    tape_.set_recording(false);
    const Losses losses = losses_of(std::span(examples).first(1), {}, 1);
    double loss = std::accumulate(losses.each.begin(), losses.each.end(), 0.0);
    sum_over_ranks({&loss, 1});
    if (!std::isfinite(loss))
      throw divergence(fmt::format("the loss is not finite after step {}", result_.step));
  }

  void save() {
    if (saved_step_ == result_.step) return;
    tape_ = Tape();  // frees the steps' buffers, so that saving adds nothing to the peak
    check_weights();
    if (folder_) {
      if (!result_.best || recipe_.train.keep == "last") write_model();
      nlohmann::json state = state_of(result_, cursor_);
      state.update(setup_.state());
      folder_->save(optimiser_.state(), std::move(state));
    }
    saved_step_ = result_.step;
  }

  const Options& options_;
  const Observer& observer_;
  Setup setup_;
  const FullRecipe& recipe_ = setup_.recipe;
  uint64_t seed_ = *recipe_.seed;
  Batches batches_;

  AdamW optimiser_;
  std::optional<RunFolder> folder_;
  std::optional<Exchange> exchange_;
  Tape tape_;
  Cursor cursor_;
  Result result_;
  std::optional<int64_t> saved_step_;
};

}  // namespace

Result run(const Recipe& recipe, const Options& options, const Observer& observer) {
  check_recipe(recipe);
  if (options.ranks == nullptr || options.ranks->rank() == 0) RunFolder::check(options.out, options.resume);
  return with_recipe_keys(observer, [&](const Observer& own) { return Trainer(recipe, options, own).run(); });
}

PreparedRun prepare_run(const Recipe& recipe, const Observer& observer, bool has_linear_head) {
  const auto setup = with_recipe_keys(observer, [&](const Observer& own) {
    return std::make_shared<Setup>(recipe, own, Setup::Past{.has_linear_head = has_linear_head});
  });
  PreparedRun prepared{setup->model->config(), 0, setup->train->key, setup->valid.has_value(),
                       [setup](const VisitBatch& visit) { setup->for_each_valid(visit); }};
  for (const Weight& weight : setup->model->parameters()) prepared.parameters += weight->value.size();
  return prepared;
}

void check_same_run(const std::filesystem::path& folder, const Recipe& recipe, const Observer& observer) {
  with_recipe_keys(observer, [&](const Observer& own) {
    check_same_run(folder, Setup(recipe, own, {.has_linear_head = began_with_linear_head(folder)}));
  });
}

}  // namespace grille::train
