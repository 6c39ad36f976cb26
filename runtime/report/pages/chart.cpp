#include "runtime/report/pages/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "runtime/core/arithmetic.h"
#include "runtime/text/display.h"

namespace troupe {
namespace {

constexpr double kLeft = 46;
constexpr double kRight = Chart::kWidth - 14;
constexpr double kTop = 54;
constexpr double kBottom = Chart::kHeight - 40;
constexpr size_t kMostPoints = 400;
constexpr size_t kMostNames = 6;

using Points = std::vector<std::pair<double, double>>;

std::string label(double x, double y, std::string_view anchor, std::string_view text,
                  std::string_view more = R"(opacity=".7")") {
  return fmt::format(
      R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" fill="currentColor" {}>{}</text>)", x, y,
      anchor, more, html_text(text));
}

std::string tick_text(double number) {
  if (std::fabs(number) >= 1e6) return fmt::format("{:.4g}M", number / 1e6);
  if (std::fabs(number) >= 1e4) return fmt::format("{:.4g}k", number / 1e3);
  return fmt::format("{:.5g}", std::fabs(number) < 1e-12 ? 0 : number);
}

/// Round numbers from at most `least` to at least `most`, no closer than `finest`.
std::vector<double> ticks_over(double least, double most, double finest = 0) {
  if (most - least <= 1e-9 * std::fabs(most))
    most = least + std::max(std::fabs(least) / 100, least == 0 ? 1 : 1e-9);
  const double rough = std::max((most - least) / 5, finest);
  const double power = std::pow(10, std::floor(std::log10(rough)));
  const std::array factors{1, 2, 5, 10};
  const double step = power * *std::ranges::lower_bound(factors, std::min(rough / power, 10.0));
  std::vector ticks{std::floor(least / step + 1e-9) * step};
  while (ticks.size() < 2 || ticks.back() < most - 1e-6 * step)
    ticks.push_back(ticks.back() + step);
  return ticks;
}

/// The finite points; of a long line, the means of neighbours.
Points thinned(Points points) {
  std::erase_if(points,
                [](const auto& point) { return !std::isfinite(point.first + point.second); });
  if (points.size() <= kMostPoints) return points;
  const size_t group = ceil_div(points.size(), kMostPoints);
  Points means(ceil_div(points.size(), group));
  for (size_t i = 0; i < points.size(); ++i) {
    const size_t count = std::min(group, points.size() - i / group * group);
    means[i / group].first += points[i].first / count;
    means[i / group].second += points[i].second / count;
  }
  return means;
}

struct Axes {
  std::vector<double> xs;
  std::vector<double> ys;
  bool is_log;
  double margin;

  double x(double value) const {
    const auto scaled = [&](double number) { return is_log ? std::log(number) : number; };
    const double range = scaled(xs.back()) - scaled(xs.front());
    return std::lerp(kLeft + margin, kRight - margin,
                     range > 0 ? (scaled(value) - scaled(xs.front())) / range : 0.5);
  }
  double y(double value) const {
    return std::lerp(kBottom, kTop, (value - ys.front()) / (ys.back() - ys.front()));
  }
};

Axes axes_for(const Chart& chart, const std::vector<Chart::Line>& lines) {
  std::set<double> xs;
  std::set<double> ys;
  for (const Chart::Line& line : lines) {
    for (const auto& [x, y] : line.points) {
      xs.insert(x);
      ys.insert(y);
    }
  }
  if (chart.starts_at_zero) ys.insert(0);
  const bool has_bars = lines[0].mark == Chart::Mark::bars;
  return {chart.has_log_x ? std::vector(xs.begin(), xs.end())
                          : ticks_over(0, *xs.rbegin(), has_bars ? 1 : 0),
          ticks_over(*ys.begin(), *ys.rbegin()), chart.has_log_x,
          has_bars || chart.has_log_x ? 20.0 : 0.0};
}

std::string draw(const Chart::Line& line, const Axes& axes) {
  const char* colour = colour_of(line.colour);
  const double bar_width = std::clamp(0.8 * (axes.x(1) - axes.x(0)), 1.0, 32.0);
  std::string path;
  std::string marks;
  for (const auto& [x, y] : line.points) {
    const std::string tip =
        fmt::format("<title>{} at {:.4g}: {:.6g}</title>", html_text(line.name), x, y);
    path += fmt::format("{:.1f},{:.1f} ", axes.x(x), axes.y(y));
    if (line.mark == Chart::Mark::bars) {
      marks += fmt::format(
          R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" rx="2">{}</rect>)",
          axes.x(x) - bar_width / 2, axes.y(y), bar_width, kBottom - axes.y(y), tip);
    } else if ((line.mark == Chart::Mark::dots && line.points.size() <= 60) ||
               line.points.size() == 1) {
      marks += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3.2">{}</circle>)", axes.x(x),
                           axes.y(y), tip);
    }
  }
  if (line.mark == Chart::Mark::bars) path.clear();
  return fmt::format(
      R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="{}" stroke-linejoin="round"/><g fill="{}">{}</g>)",
      path, colour, line.mark == Chart::Mark::dots ? 2 : 1.4, colour, marks);
}

std::string legend(const std::vector<Chart::Line>& lines) {
  constexpr double kLetterWidth = 6.6;
  if (lines.size() > kMostNames)
    return label(0, 36, "start", fmt::format("{} lines", lines.size()));
  double width = 0;
  for (const Chart::Line& line : lines) width += 22 + kLetterWidth * line.name.size();
  const auto most_letters = static_cast<size_t>(
      width <= Chart::kWidth ? width : (1.0 * Chart::kWidth / lines.size() - 20) / kLetterWidth);
  std::string svg;
  double x = 0;
  for (const Chart::Line& line : lines) {
    if (line.name.empty()) continue;
    const std::string name = line.name.size() <= most_letters
                                 ? line.name
                                 : "…" + line.name.substr(line.name.size() - most_letters + 1);
    svg += fmt::format(R"(<rect x="{:.1f}" y="28" width="9" height="9" rx="2" fill="{}"/>)", x,
                       colour_of(line.colour)) +
           label(x + 13, 37, "start", name);
    x += 22 + kLetterWidth * std::min(line.name.size(), most_letters);
  }
  return svg;
}

}  // namespace

const char* colour_of(size_t index) {
  constexpr std::array kColours{"#2a7de1", "#e8743b", "#19a979", "#c060c8", "#d9a400", "#7d8a99"};
  return kColours.at(index % kColours.size());
}

bool Chart::is_empty() const {
  return std::ranges::all_of(lines, [](const Line& line) { return thinned(line.points).empty(); });
}

std::string Chart::drawing() const {
  std::vector<Line> shown = lines;
  for (Line& line : shown) line.points = thinned(std::move(line.points));
  std::erase_if(shown, [](const Line& line) { return line.points.empty(); });
  const Axes axes = axes_for(*this, shown);
  std::string svg = label(0, 16, "start", title, R"(font-size="15" font-weight="600")") +
                    legend(shown) + label((kLeft + kRight) / 2, kHeight - 5, "middle", x_label);
  for (const double y : axes.ys) {
    svg += fmt::format(R"(<path d="M{} {:.1f}H{}" stroke="currentColor" opacity=".13"/>)", kLeft,
                       axes.y(y), kRight) +
           label(kLeft - 7, axes.y(y) + 4, "end", tick_text(y));
  }
  for (const double x : axes.xs) svg += label(axes.x(x), kBottom + 17, "middle", tick_text(x));
  for (const Line& line : shown) svg += draw(line, axes);
  return fmt::format(R"(<g font-size="12">{}</g>)", svg);
}

}  // namespace troupe
