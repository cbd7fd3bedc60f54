#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "grille/mask/parse.h"
#include "grille/ops/attention.h"
#include "ops/reference.h"

namespace grille {
namespace {

TEST(Attention, GivesTheOutputsOfTheKnownCases) {
  std::ifstream file(GRILLE_CASES);
  int checked = 0;
  for (std::string line; std::getline(file, line);) {
    const auto known = nlohmann::json::parse(line);
    if (known.contains("options")) continue;
    std::vector<float> values;
    for (const auto& value : known["values"]) values.push_back(value.is_null() ? NAN : value.get<float>());
    const int64_t keys = std::ssize(values);
    testing::on_every_target([&] {
      const Tensor out =
          attention(Tensor::zeros({1, 1, known.value("queries", keys), 1}), Tensor::zeros({1, 1, keys, 1}),
                    Tensor::from({1, 1, keys, 1}, values), parse_mask(known["mask"].get<std::string>()));
      EXPECT_LT(testing::largest_difference(out.floats(), known["output"].get<std::vector<double>>()), 1e-6)
          << known["name"];
    });
    ++checked;
  }
  EXPECT_GE(checked, 11);
}

}  // namespace
}  // namespace grille
