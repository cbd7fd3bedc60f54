#include "grille/audit/audit.h"

#include <algorithm>

#include "audit/reach.h"
#include "grille/audit/model_subject.h"
#include "grille/mask/parse.h"
#include "grille/report/audit.h"
#include "support/tiny_model.h"

namespace grille::testing {
namespace {

audit::Report audit_tiny(const char* mask, const char* declared, const audit::Options& options = {}) {
  const ScratchFolder folder;
  const Model model = Model::load(write_tiny_model(folder));
  return audit::run(*audit::subject_of(model, {"<tiny>", parse_mask(mask), parse_mask(declared)}), options);
}

TEST(Audit, PassesTheEngineUnderItsOwnMask) {
  for (const char* mask :
       {"causal", "window(3)", "causal | prefix(5)", "block_causal(4)", "causal & ~diagonal",
        "per_head([causal, window(2), diagonal, causal & dilated(3)])"}) {
    const audit::Report report = audit_tiny(mask, mask, {.lengths = {19, 70}});
    EXPECT_TRUE(report.ok()) << mask << "\n" << report::audit_as_text(report);
    for (const std::string_view check : audit::check_names)
      EXPECT_GT(std::ranges::count(report.probes, check, &audit::Probe::check), 0) << mask << " " << check;
    for (const audit::Probe& probe : report.probes) {
      if (probe.what.ends_with("changed")) {
        EXPECT_EQ(probe.difference, 0) << mask << " " << probe.what;
      }
    }
  }
}

TEST(Audit, NamesThePairAndTheLayerOfALeak) {
  const audit::Report report = audit_tiny("causal | (prefix(10) & ~prefix(9) & band(0, 1))", "causal");
  ASSERT_FALSE(report.ok());
  const audit::Finding& finding = report.findings[0];
  EXPECT_EQ(finding.check, "future");
  EXPECT_EQ(finding.output.position, 8);
  EXPECT_EQ(finding.token.position, 9);
  EXPECT_EQ(finding.layer, "layer 0");
  EXPECT_EQ(finding.noise, 0);
  const std::string page = report::audit_as_html(report);
  EXPECT_EQ(page.find("<tiny>"), std::string::npos);
  EXPECT_NE(page.find("&#60;tiny&#62;"), std::string::npos);
  EXPECT_NE(page.find("#b3261e\" opacity"), std::string::npos);
}

TEST(Audit, FailsAWindowWiderThanDeclaredAndPassesANarrowerOne) {
  EXPECT_EQ(audit_tiny("window(4)", "window(3)", {.checks = {"future"}}).findings.size(), 1);
  EXPECT_TRUE(audit_tiny("window(3)", "window(4)", {.checks = {"future"}}).ok());
}

TEST(Audit, RefusesWhatItCannotHonour) {
  EXPECT_TRUE(
      fails_with("Did you mean 'future'", [] { audit_tiny("causal", "causal", {.checks = {"futur"}}); }));
  EXPECT_TRUE(fails_with("exact at no cut", [] { audit_tiny("full", "full", {.checks = {"cache"}}); }));
  EXPECT_TRUE(fails_with("from 2 to 160", [] { audit_tiny("causal", "causal", {.lengths = {161}}); }));
  EXPECT_TRUE(fails_with("tolerance", [] { audit_tiny("causal", "causal", {.tolerance = -1}); }));
}

TEST(Reach, AgreesWithProductsOfDenseMasks) {
  constexpr int64_t length = 17;
  const std::vector<Mask> masks = {parse_mask("causal & dilated(5)"), parse_mask("band(1, 0) & ~diagonal"),
                                   parse_mask("chunks(3)")};
  for (int64_t layers = 3; layers <= 6; ++layers) {
    const audit::Reach reach({.masks = masks, .layers = layers}, length);
    for (int64_t token = 0; token < length; ++token) {
      audit::Positions moved = reach.only(token);
      for (int64_t layer = 0; layer < layers; ++layer) {
        const BoolArray dense = masks[layer % 3].to_dense({length, length});
        const audit::Positions before = moved;
        for (int64_t pair = 0; pair < length * length; ++pair) {
          if (dense.values[pair] != 0 && before[pair % length]) moved[pair / length] = true;
        }
      }
      EXPECT_EQ(reach.moved_by(reach.only(token)), moved);
      for (int64_t output = 0; output < length; ++output)
        EXPECT_EQ(reach.read_by(output)[token], moved[output]);
    }
  }
}

}  // namespace
}  // namespace grille::testing
