#include "report/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "grille/report/mask_drawing.h"
#include "offered/io/digest.h"
#include "report/html.h"

namespace grille::report {
namespace {

// Okabe and Ito's, which colour-blind readers can tell apart, with grey for their yellow.
constexpr std::array line_colours = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                     "#e69f00", "#56b4e9", "#000000", "#8a8a8a"};

class Axis {
 public:
  Axis(double start, double end) : start_(start), end_(end) {}

  void include(double value) {
    low_ = std::min(low_, value);
    high_ = std::max(high_, value);
  }

  /// Widens the range to round numbers, and returns those. A shorter range gets the steps of `least`.
  std::vector<double> settle(double least) {
    const double rough = std::max(high_ - low_, least) / 5;
    const double power = std::pow(10, std::floor(std::log10(rough)));
    const double step = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : 2);
    std::vector<double> ticks;
    for (auto index = static_cast<int64_t>(std::floor(low_ / step)); ticks.size() < 2 || ticks.back() < high_;
         ++index)
      ticks.push_back(static_cast<double>(index) * step);
    low_ = ticks.front();
    high_ = ticks.back();
    return ticks;
  }

  double place(double value) const { return start_ + (value - low_) / (high_ - low_) * (end_ - start_); }

 private:
  double start_;
  double end_;
  double low_ = HUGE_VAL;
  double high_ = -HUGE_VAL;
};

}  // namespace

std::string chart_as_html(const Chart& chart) {
  Axis across(44, 424);
  Axis up(226, 10);
  for (const Chart::Line& line : chart.lines) {
    for (const double x : line.curve.x) across.include(x);
    for (const std::vector<double>* heights : {&line.curve.y, &line.curve.low, &line.curve.high}) {
      for (const double y : *heights) up.include(y);
    }
  }
  for (const auto& [name, level] : chart.levels) up.include(level);
  std::string svg;
  for (const double y : up.settle(1e-3))
    svg += fmt::format(
        R"(<path d="M44 {0:.1f}H424" stroke="#e3e7ee"/><text x="38" y="{0:.1f}" dy="4" text-anchor="end">{1:g}</text>)",
        up.place(y), y);
  for (const double x : across.settle(5))
    svg += fmt::format(R"(<text x="{:.1f}" y="243" text-anchor="middle">{:g}</text>)", across.place(x), x);
  svg += fmt::format(R"(<text x="234" y="260" text-anchor="middle">{}</text>)", chart.x_label);
  // The bands lie under all lines.
  for (const auto& [name, index, curve] : chart.lines) {
    std::string points;
    const auto add = [&](double x, double y) {
      points += fmt::format("{:.1f},{:.1f} ", across.place(x), up.place(y));
    };
    for (size_t point = 0; point < curve.low.size(); ++point) add(curve.x[point], curve.high[point]);
    for (size_t point = curve.low.size(); point-- > 0;) add(curve.x[point], curve.low[point]);
    if (!points.empty())
      svg +=
          fmt::format(R"(<polygon points="{0}" fill="{1}" stroke="{1}" stroke-width="{2}" opacity=".18"/>)",
                      points, line_colours[index % line_colours.size()], curve.x.size() > 1 ? 0 : 6);
  }
  std::string legend;
  for (const auto& [name, index, curve] : chart.lines) {
    const char* colour = line_colours[index % line_colours.size()];
    std::string points;
    for (size_t point = 0; point < std::max<size_t>(curve.x.size(), 2); ++point)
      points += fmt::format("{:.1f},{:.1f} ", across.place(curve.x[point % curve.x.size()]),
                            up.place(curve.y[point % curve.x.size()]));
    svg += fmt::format(
        R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="{}" stroke-linecap="round"><title>{}</title></polyline>)",
        points, colour, curve.x.size() > 1 ? 1.6 : 6, escape_markup(name));
    legend += fmt::format(R"(<span><b style="color:{}">━</b> {}</span>)", colour, escape_markup(name));
  }
  for (const auto& [name, level] : chart.levels)
    svg += fmt::format(
        R"(<path d="M44 {0:.1f}H424" stroke="#1b2330" stroke-dasharray="4 4"/><text x="422" y="{0:.1f}" dy="-5" text-anchor="end">{1}</text>)",
        up.place(level), escape_markup(name));
  return fmt::format(
      "<figure><h3>{0}</h3><svg viewBox=\"0 0 444 266\" role=\"img\" aria-label=\"{0}\" font-size=\"12\" "
      "fill=\"#566072\">{1}</svg>"
      "<figcaption class=\"legend\">{2}</figcaption></figure>\n",
      escape_markup(chart.caption), svg, legend);
}

std::string grid_as_html(const study::Grid& grid, const std::string& caption) {
  const MaskPicture picture{
      .rows = std::ssize(grid.cells) / grid.columns, .columns = grid.columns, .shares = grid.cells};
  return fmt::format(
      "<figure><img alt=\"{0}\" src=\"data:image/png;base64,{1}\"><figcaption>{0}</figcaption></figure>\n",
      escape_markup(caption), io::to_base64(mask_as_png({&picture, 1})));
}

}  // namespace grille::report
