#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/shared.h"
#include "grille/io/file.h"
#include "grille/io/npy.h"
#include "grille/mask/parse.h"
#include "grille/mask/plan.h"
#include "grille/report/mask_drawing.h"
#include "offered/core/fail.h"

namespace grille::cli {
namespace {

struct ShowFlags {
  std::optional<std::string> mask;
  std::optional<int64_t> length;
  std::optional<int64_t> queries;
  std::optional<int64_t> prompt;
  std::string out;
  bool json = false;
};

Extent extent_of(const ShowFlags& flags, const Mask& mask) {
  if (!flags.length && !mask.length()) fail("show: this mask fits any length. Choose one with --length.");
  const int64_t keys = flags.length ? *flags.length : *mask.length();
  const int64_t queries = flags.queries.value_or(keys);
  constexpr int64_t longest = int64_t{1} << 24;
  for (const auto& [name, value] : {std::pair{"--length", keys}, {"--queries", queries}}) {
    if (value < 1 || value > longest) fail("show: {} must be from 1 to {}, not {}.", name, longest, value);
  }
  return {queries, keys, mask.batch().value_or(1), mask.heads().value_or(1)};
}

int64_t terminal_cells(const Extent& extent) {
  winsize size{};
  const int64_t columns = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
  const int64_t room = std::clamp<int64_t>((columns - 10) / 2, 8, 64);
  // Once scaled, a power of two keeps the blocks of usual masks on the cells' edges.
  return std::max(extent.keys, extent.queries) <= room ? room : std::min<int64_t>(room, 32);
}

void write_image(const std::string& path, const Mask& mask, const Extent& extent) {
  const std::string kind = io::extension_of(path);
  if (kind == ".png") {
    io::write_file(
        path, report::mask_as_png(picture_mask(mask, extent, extent.batch * extent.heads > 1 ? 512 : 1024)));
  } else if (kind == ".svg" || path == "-") {
    io::write_file(path, report::mask_as_svg(picture_mask(mask, extent, 256), mask.to_string()));
  } else {
    fail("show: --out must end in .png or .svg, and '{}' does not.", path);
  }
}

int show(const ShowFlags& flags) {
  if (flags.out == "-" && flags.json) fail("show: --out - and --json would both take standard output.");
  const Mask given = parse_mask(*flags.mask, io::read_npy_mask);
  if (given.follows_prompt() != flags.prompt.has_value())
    fail(
        "show: a mask that follows the prompt, such as causal | prefix(prompt), needs --prompt N, and no "
        "other takes it.");
  const Mask mask = given.for_prompt(flags.prompt.value_or(0));
  const Extent extent = extent_of(flags, mask);
  if (!flags.out.empty()) write_image(flags.out, mask, extent);
  if (flags.out == "-") return 0;
  const Plan plan(mask, extent);
  const int64_t pairs = extent.batch * extent.heads * extent.queries * extent.keys;
  const auto fraction = [&](int64_t count) {
    return static_cast<double>(count) / static_cast<double>(pairs);
  };
  if (flags.json) {
    print_json({{"mask", mask.to_string()},
                {"length", extent.keys},
                {"queries", extent.queries},
                {"batch", extent.batch},
                {"heads", extent.heads},
                {"pairs", pairs},
                {"visible", plan.visible()},
                {"computed", plan.computed()},
                {"density", fraction(plan.visible())},
                {"reordered", plan.reorders()}});
    return 0;
  }
  const std::vector<MaskPicture> pictures = picture_mask(mask, extent, terminal_cells(extent));
  const int64_t side = pictures[0].cell_side;
  print(report::mask_as_text(pictures));
  print(fmt::format("\nQueries run down and keys across{}.\n",
                    side > 1 ? fmt::format("; a cell is {0} x {0} pairs", side) : ""));
  print(fmt::format("visible   {} of {} pairs ({:.3g}%)\n", plan.visible(), pairs,
                    100 * fraction(plan.visible())));
  print(fmt::format("computed  {} ({:.3g}%){}\n", plan.computed(), 100 * fraction(plan.computed()),
                    plan.reorders() ? ", with the tokens reordered" : ""));
  return 0;
}

}  // namespace

Command show_command() {
  const auto flags = std::make_shared<ShowFlags>();
  return {"show",
          "Draw a mask, with its density and the work planned for it",
          "grille show 'causal & (window(6) | prefix(2))' --length 24 --out mask.png",
          {{"mask", &flags->mask, "The mask", true},
           {"--length", &flags->length, "Keys (default: as many as the mask's data covers)"},
           {"--queries", &flags->queries, "Queries, the last one at the last key (default: as many as keys)"},
           {"--prompt", &flags->prompt, "The prompt's tokens, for a mask that says prompt"},
           {"--out", &flags->out, "Also write a picture: a .png or .svg file. With - print only the SVG"},
           json_flag(flags->json)},
          [flags](const Observer&) { return show(*flags); },
          "The masks, with when position i sees key j. Join them with &, | and ~. In place of a number, "
          "prompt is each\nexample's own prompt length.\n" +
              describe_masks() + "\n"};
}

}  // namespace grille::cli
