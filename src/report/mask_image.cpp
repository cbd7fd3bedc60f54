#include <png.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "grille/report/mask_drawing.h"
#include "offered/core/fail.h"
#include "offered/core/numbers.h"
#include "report/html.h"
#include "report/panel_name.h"

namespace grille::report {
namespace {

using Colour = std::array<uint8_t, 3>;

constexpr Colour hidden_colour = {0xea, 0xed, 0xf2};
constexpr Colour visible_colour = {0x1d, 0x4e, 0x89};

// A cell with a single visible pair, or a single hidden one, still differs from a pure one.
Colour colour_of(float fraction) {
  const float depth = fraction == 0 || fraction == 1 ? fraction : 0.15F + 0.75F * fraction;
  Colour colour{};
  for (size_t channel = 0; channel < 3; ++channel) {
    colour[channel] =
        static_cast<uint8_t>(std::lround(std::lerp(hidden_colour[channel], visible_colour[channel], depth)));
  }
  return colour;
}

/// Where the panels lie, in pixels.
struct Sheet {
  Sheet(std::span<const MaskPicture> pictures, int64_t caption_height) : caption(caption_height) {
    if (pictures.empty() || pictures[0].shares.empty()) fail("picture: there is nothing to draw.");
    const MaskPicture& first = pictures[0];
    const int64_t heads = pictures.back().head + 1;
    across = pictures.back().batch_row > 0 && heads > 1 ? heads : std::min<int64_t>(std::ssize(pictures), 4);
    cell =
        std::clamp<int64_t>((pictures.size() > 1 ? 320 : 512) / std::max(first.rows, first.columns), 1, 32);
    panel_width = first.columns * cell;
    panel_height = first.rows * cell;
    column_width = std::max(panel_width, caption > 0 ? int64_t{150} : 0) + gap;
    width = gap + across * column_width;
    height = gap + divide_up(std::ssize(pictures), across) * (caption + panel_height + gap);
  }

  int64_t left(int64_t panel) const { return gap + panel % across * column_width; }
  int64_t top(int64_t panel) const { return gap + caption + panel / across * (caption + panel_height + gap); }
  bool has_grid() const { return cell >= 6; }

  static constexpr int64_t gap = 12;
  int64_t caption;
  int64_t across;
  int64_t cell;
  int64_t panel_width;
  int64_t panel_height;
  int64_t column_width;
  int64_t width;
  int64_t height;
};

std::string svg_cells(const MaskPicture& picture) {
  const auto rectangle = [](int64_t x, int64_t y, int64_t width, int64_t height, Colour colour) {
    return fmt::format("<rect x=\"{}\" y=\"{}\" width=\"{}\" height=\"{}\" fill=\"#{:02x}{:02x}{:02x}\"/>\n",
                       x, y, width, height, colour[0], colour[1], colour[2]);
  };
  std::string cells = rectangle(0, 0, picture.columns, picture.rows, hidden_colour);
  for (int64_t row = 0; row < picture.rows; ++row) {
    const float* shares = &picture.shares[row * picture.columns];
    for (int64_t begin = 0, end = 0; begin < picture.columns; begin = end) {
      while (end < picture.columns && shares[end] == shares[begin]) ++end;
      if (shares[begin] > 0) cells += rectangle(begin, row, end - begin, 1, colour_of(shares[begin]));
    }
  }
  return cells;
}

std::string svg_grid(const MaskPicture& picture, int64_t cell) {
  std::string lines;
  for (int64_t row = 1; row < picture.rows; ++row) lines += fmt::format("M0 {}h{}", row, picture.columns);
  for (int64_t column = 1; column < picture.columns; ++column)
    lines += fmt::format("M{} 0v{}", column, picture.rows);
  return fmt::format("<path d=\"{}\" stroke=\"#fff\" stroke-width=\"{:.4f}\"/>\n", lines,
                     1 / static_cast<double>(cell));
}

}  // namespace

std::string mask_as_svg(std::span<const MaskPicture> pictures, const std::string& title) {
  const Sheet sheet(pictures, pictures.size() > 1 ? 20 : 0);
  std::string svg = fmt::format(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" viewBox=\"0 0 {0} {1}\" "
      "shape-rendering=\"crispEdges\" font-family=\"sans-serif\" font-size=\"13\">\n<title>{2}</title>\n"
      "<rect width=\"{0}\" height=\"{1}\" fill=\"#fff\"/>\n",
      sheet.width, sheet.height, escape_markup(title));
  for (int64_t panel = 0; panel < std::ssize(pictures); ++panel) {
    const MaskPicture& picture = pictures[panel];
    if (pictures.size() > 1) {
      svg += fmt::format("<text x=\"{}\" y=\"{}\">{}</text>\n", sheet.left(panel), sheet.top(panel) - 6,
                         panel_name(picture, pictures));
    }
    svg += fmt::format("<g transform=\"translate({} {}) scale({})\">\n{}{}</g>\n", sheet.left(panel),
                       sheet.top(panel), sheet.cell, svg_cells(picture),
                       sheet.has_grid() ? svg_grid(picture, sheet.cell) : "");
  }
  return svg + "</svg>\n";
}

std::string mask_as_png(std::span<const MaskPicture> pictures) {
  const Sheet sheet(pictures, 0);
  std::vector<Colour> pixels(sheet.width * sheet.height, {0xff, 0xff, 0xff});
  for (int64_t panel = 0; panel < std::ssize(pictures); ++panel) {
    const MaskPicture& picture = pictures[panel];
    for (int64_t y = 0; y < sheet.panel_height; ++y) {
      for (int64_t x = 0; x < sheet.panel_width; ++x) {
        if (sheet.has_grid() && (x % sheet.cell == 0 || y % sheet.cell == 0)) continue;
        pixels[(sheet.top(panel) + y) * sheet.width + sheet.left(panel) + x] =
            colour_of(picture.shares[y / sheet.cell * picture.columns + x / sheet.cell]);
      }
    }
  }
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(sheet.width),
                  .height = static_cast<png_uint_32>(sheet.height),
                  .format = PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels.data(), 0, nullptr) == 0) {
    fail("picture: libpng failed: {}.", static_cast<const char*>(image.message));
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace grille::report
