#include "grille/io/model_files.h"

#include "support/files.h"

namespace grille::io {
namespace {

namespace fs = std::filesystem;
using namespace grille::testing;

TEST(ModelFiles, FindsFilesOnlyInsideTheFolder) {
  const ScratchFolder folder;
  const fs::path config = folder.write("model/config.json", "{}");
  const ModelFiles files(config.parent_path());
  EXPECT_EQ(files.require("config.json"), config);
  EXPECT_EQ(files.find("other.json"), std::nullopt);
  EXPECT_TRUE(fails_with("has no other.json", [&] { files.require("other.json"); }));
  EXPECT_TRUE(fails_with("outside", [&] { files.find("../model/config.json"); }));
  EXPECT_TRUE(fails_with("outside", [&] { files.find(config.string()); }));
  EXPECT_TRUE(fails_with("this is a file", [&] { return ModelFiles(config); }));
  EXPECT_TRUE(fails_with("no such file or folder", [&] { return ModelFiles(folder.path() / "other"); }));
}

}  // namespace
}  // namespace grille::io
