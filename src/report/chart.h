#pragma once

#include <map>
#include <string>
#include <vector>

#include "grille/study/study.h"

namespace grille::report {

struct Chart {
  struct Line {
    std::string name;
    size_t colour = 0;
    study::Curve curve;
  };

  std::string caption;
  std::string x_label;
  std::vector<Line> lines;
  std::map<std::string, double> levels;  // dashed, across the chart
};

/// Both give a <figure>.
std::string chart_as_html(const Chart& chart);
std::string grid_as_html(const study::Grid& grid, const std::string& caption);

}  // namespace grille::report
