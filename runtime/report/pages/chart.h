#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace troupe {

/// Lines or bars over two axes, drawn as SVG that needs no style sheet.
struct Chart {
  static constexpr int kWidth = 380;
  static constexpr int kHeight = 250;

  enum class Mark : uint8_t { line, dots, bars };
  struct Line {
    std::string name;
    std::vector<std::pair<double, double>> points;
    size_t colour = 0;
    Mark mark = Mark::line;
  };

  std::string title;
  std::string x_label;
  std::vector<Line> lines;
  bool starts_at_zero = true;
  /// Spaces x by its logarithm, and labels the values that the points have.
  bool has_log_x = false;

  bool is_empty() const;
  /// The elements of a picture of kWidth by kHeight.
  std::string drawing() const;
};

const char* colour_of(size_t index);

}  // namespace troupe
