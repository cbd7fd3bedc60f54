#include <fmt/format.h>

#include "grille/report/mask_drawing.h"
#include "report/panel_name.h"

namespace grille::report {
namespace {

const char* glyph(float fraction) {
  if (fraction == 0) return "· ";
  if (fraction == 1) return "██";
  if (fraction < 1.0F / 3) return "░░";
  return fraction < 2.0F / 3 ? "▒▒" : "▓▓";
}

std::string key_axis(const MaskPicture& picture) {
  const int64_t every = picture.keys <= 10 ? 1 : picture.keys <= 10'000'000 ? 4 : 8;
  std::string axis;
  for (int64_t column = 0; column < picture.columns; column += every) {
    axis.resize(2 * column, ' ');
    axis += std::to_string(column * picture.cell_side);
  }
  return axis;
}

}  // namespace

std::string mask_as_text(std::span<const MaskPicture> pictures) {
  std::string text;
  for (const MaskPicture& picture : pictures) {
    if (pictures.size() > 1) text += (text.empty() ? "" : "\n") + panel_name(picture, pictures) + "\n";
    const size_t margin = std::to_string(picture.queries - 1).size();
    text += fmt::format("{:{}} {}\n", "", margin, key_axis(picture));
    for (int64_t row = 0; row < picture.rows; ++row) {
      text += fmt::format("{:{}} ", row * picture.cell_side, margin);
      for (int64_t column = 0; column < picture.columns; ++column)
        text += glyph(picture.shares[row * picture.columns + column]);
      if (text.back() == ' ') text.pop_back();
      text += '\n';
    }
  }
  return text;
}

}  // namespace grille::report
