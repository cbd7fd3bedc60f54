#include "grille/mask/masks.h"
#include "grille/report/classification.h"
#include "grille/report/console.h"
#include "grille/report/mask_drawing.h"
#include "support/files.h"

namespace grille::report {
namespace {

TEST(MaskText, DrawsQueriesDownAndKeysAcross) {
  EXPECT_EQ(mask_as_text(picture_mask(masks::window(2), {3, 3}, 8)), "  0 1 2\n0 ██· ·\n1 ████·\n2 · ████\n");
  EXPECT_EQ(mask_as_text(picture_mask(masks::per_head({masks::full(), masks::diagonal()}), {4, 4, 1, 2}, 1)),
            "head 0\n  0\n0 ██\n\nhead 1\n  0\n0 ░░\n");
}

TEST(MaskImages, KeepMarkupInATitleAsText) {
  const std::vector<MaskPicture> pictures = picture_mask(masks::causal(), {4, 4}, 8);
  EXPECT_NE(mask_as_svg(pictures, "a & <b>").find("<title>a &#38; &#60;b&#62;</title>"), std::string::npos);
}

TEST(MaskImages, StartAPngWithItsSignature) {
  EXPECT_TRUE(mask_as_png(picture_mask(masks::causal(), {4, 4}, 8)).starts_with("\x89PNG"));
}

TEST(Predictions, KeepUsersTextAsText) {
  const Classification result{{1}, {{-2, -1}}};
  const std::vector<std::string> labels = {"no", "yes"};
  const std::vector<std::string> texts = {"=1,\"2\"\n\033[2J"};
  EXPECT_EQ(predictions_as_csv({result, labels, texts}, ','),
            "prediction,predicted_label,gold_label,\"score no\",\"score "
            "yes\",text\n1,\"yes\",,-2.000000,-1.000000,\"'=1,\"\"2\"\"\n\033[2J\"\n");
  EXPECT_EQ(predictions_as_lines({result, labels, texts}), "1 ||| =1,\"2\" \033[2J\n");
  EXPECT_EQ(predictions_as_table({result, labels, texts}), "yes   73%  =1,\"2\" \uFFFD[2J\n");
}

TEST(Predictions, KeepASignedNumberAsALabel) {
  const Classification result{{0}, {{-1, -2}}};
  const std::vector<std::string> labels = {"-1", "+1"};
  const std::vector<std::string> texts = {"a"};
  EXPECT_NE(predictions_as_csv({result, labels, texts}, ',').find("\n0,\"-1\","), std::string::npos);
}

TEST(Predictions, ReachASpreadsheetAsUtf8) {
  const Classification result{{0}, {{-1, -2}}};
  const std::vector<std::string> labels = {"no", "yes"};
  for (const std::string text : {"cafe", "café"})
    EXPECT_EQ(predictions_as_file({result, labels, {&text, 1}}, {}, ".csv").starts_with("\uFEFF"),
              text != "cafe");
}

TEST(Console, LetsNoTextReorderALine) {
  EXPECT_EQ(printable(std::string{'a', '\xe2', '\x80', '\xae'} + "b\u2013"), "a\uFFFDb\u2013");
}

TEST(Console, LogsDownloadsAndWarningsButNotQuickTasks) {
  const testing::ScratchFolder folder;
  std::FILE* log = std::fopen((folder.path() / "log").c_str(), "w");
  {
    const Observer observer = console_observer(log);
    observer.progress({"scoring", 5, 5});
    observer.progress({"weights", 2'000'000, 2'000'000, Progress::Unit::bytes});
    observer.warn("odd");
  }
  std::fclose(log);
  EXPECT_EQ(testing::contents_of(folder.path() / "log"),
            "weights: 2.0 MB of 2.0 MB (100%) in 0.0 s\nwarning: odd\n");
}

TEST(Confusion, ListsOnlyTheLabelsThatOccur) {
  std::vector<std::string> labels;
  std::vector<int> predictions;
  std::vector<std::optional<int>> gold;
  for (int label = 0; label < 300; ++label) {
    labels.push_back("c" + std::to_string(label));
    gold.emplace_back(predictions.emplace_back(label));
  }
  const auto few = measure_accuracy(std::array{7, 2}, std::span(gold).subspan(2, 2), 300);
  EXPECT_EQ(few->confusion.size(), 300);
  EXPECT_TRUE(accuracy_as_text(*few, labels)
                  .ends_with("gold \\ predicted  c2  c3  c7\n"
                             "c2                 0   0   1\n"
                             "c3                 1   0   0\n"
                             "c7                 0   0   0\n"));
  EXPECT_TRUE(
      accuracy_as_text(*measure_accuracy(predictions, gold, 300), labels).ends_with("c299  c299       1\n"));
}

}  // namespace
}  // namespace grille::report
