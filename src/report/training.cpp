#include "grille/report/training.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "grille/report/console.h"
#include "report/or_null.h"

namespace grille::report {

std::string training_as_text(const train::Result& result, const std::string& folder) {
  std::string text = fmt::format("steps       {} of {}{}\nparameters  {}", result.step, result.steps,
                                 result.finished() ? "" : "; continue with --resume", result.parameters);
  text += result.learning_parameters < result.parameters
              ? fmt::format(", of which {} learn\n", result.learning_parameters)
              : "\n";
  if (result.loss)
    text += fmt::format("loss        {:.4f}\nspeed       {:.0f} tokens/s\n", *result.loss,
                        result.tokens_per_second());
  for (const auto& [name, one] : {std::pair{"valid", result.last}, {"best", result.best}}) {
    if (!one) continue;
    text += fmt::format("{:12}loss {:.4f}{} at step {}\n", name, one->loss,
                        result.predicts_tokens ? fmt::format(", perplexity {:.2f}", std::exp(one->loss))
                        : result.has_accuracy  ? fmt::format(", accuracy {:.3f}", one->accuracy)
                                               : "",
                        one->step);
  }
  return text + fmt::format("model       {}, from step {}\n", printable(folder), result.model_step);
}

std::string training_as_json(const train::Result& result) {
  using nlohmann::json;
  const auto validation = [&](const std::optional<train::Validation>& one) {
    if (!one) return json();
    return json{{"step", one->step},
                {"loss", one->loss},
                {"accuracy", result.has_accuracy ? json(one->accuracy) : json()},
                {"perplexity", result.predicts_tokens ? json(std::exp(one->loss)) : json()}};
  };
  return json{{"loss", or_null(result.loss)},
              {"tokens_per_second", result.tokens_per_second()},
              {"step", result.step},
              {"steps", result.steps},
              {"finished", result.finished()},
              {"tokens", result.tokens},
              {"parameters", result.parameters},
              {"learning_parameters", result.learning_parameters},
              {"valid", validation(result.last)},
              {"best", validation(result.best)},
              {"model_step", result.model_step}}
      .dump();
}

}  // namespace grille::report
