#include <fmt/format.h>

#include <cmath>

#include "runtime/report/pages/pages.h"
#include "runtime/report/pages/plots.h"
#include "runtime/text/display.h"

namespace troupe {
namespace {

constexpr std::string_view kStyle =
#include "runtime/report/pages/style.css.inc"
    ;

constexpr uint32_t kMostMatrixClasses = 32;
constexpr size_t kMostTiles = 8;
constexpr size_t kMostEvents = 200;

std::string card(const std::string& title, const std::string& body) {
  return fmt::format("<div class=\"card\">{}{}</div>\n",
                     title.empty() ? "" : fmt::format("<h3>{}</h3>", html_text(title)), body);
}

std::string table_of(const Grid& grid) {
  std::string html = "<table><tr>";
  for (const std::string& name : grid.head) html += fmt::format("<th>{}</th>", html_text(name));
  for (const Grid::Row& row : grid.rows) {
    html += "</tr>\n<tr>";
    for (const std::string& cell : row) {
      const char* kind = cell.size() > 28 ? "long" : "";
      if (cell == kPassed || cell == kFailed) kind = cell == kPassed ? "good" : "bad";
      html += fmt::format(R"(<td class="{}">{}</td>)", kind, html_text(cell));
    }
  }
  return html + "</tr></table>";
}

std::string section(const Grid& grid) {
  return grid.rows.empty() ? ""
                           : fmt::format("<h2>{}</h2>\n{}", grid.title, card("", table_of(grid)));
}

std::string section(const char* title, const std::vector<Chart>& charts,
                    const std::string& more = "") {
  std::string cards;
  for (const Chart& chart : charts) {
    if (chart.is_empty()) continue;
    cards += card(
        "", fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>)",
                        Chart::kWidth, Chart::kHeight, html_text(chart.title), chart.drawing()));
  }
  cards += more;
  return cards.empty() ? ""
                       : fmt::format("<h2>{}</h2>\n<div class=\"cards\">{}</div>\n", title, cards);
}

std::string commonest_mistakes(const std::map<Guess, uint64_t>& confusion) {
  std::multimap<uint64_t, Guess, std::greater<>> mistakes;
  for (const auto& [pair, count] : confusion) {
    if (pair.truth != pair.guess) mistakes.emplace(count, pair);
  }
  Grid grid{"The commonest mistakes", {"True class", "Taken for", "Samples"}};
  for (const auto& [count, pair] : mistakes) {
    if (grid.rows.size() == 10) break;
    grid.rows.push_back(
        {std::to_string(pair.truth), std::to_string(pair.guess), count_text(count)});
  }
  return card(grid.title, table_of(grid));
}

std::string confusion_card(const std::map<Guess, uint64_t>& confusion) {
  if (confusion.empty()) return {};
  uint32_t last = 0;
  std::map<uint32_t, double> totals;
  for (const auto& [pair, count] : confusion) {
    last = std::max({last, pair.truth, pair.guess});
    totals[pair.truth] += count;
  }
  if (last >= kMostMatrixClasses) return commonest_mistakes(confusion);
  std::string html =
      fmt::format(R"(<table class="matrix" style="min-width:{}px"><tr><th></th>)", 27 * (last + 2));
  for (uint32_t guess = 0; guess <= last; ++guess) html += fmt::format("<th>{}</th>", guess);
  for (uint32_t truth = 0; truth <= last; ++truth) {
    html += fmt::format("</tr>\n<tr><th>{}</th>", truth);
    for (uint32_t guess = 0; guess <= last; ++guess) {
      const auto cell = confusion.find({truth, guess});
      // The root keeps rare mistakes visible.
      html += cell == confusion.end()
                  ? "<td></td>"
                  : fmt::format(R"(<td style="background:{}{:02x}">{}</td>)",
                                colour_of(truth == guess ? 0 : 1),
                                std::lround((truth == guess ? 110 : 255) *
                                            std::sqrt(cell->second / totals[truth])),
                                cell->second);
    }
  }
  return card("Confusion: true class by row, guess by column", html + "</tr></table>");
}

std::string time_card(const RunRecord& run, bool is_alone) {
  double total = 0;
  for (const auto& entry : run.worker_seconds) total += entry.second;
  if (total == 0) return {};
  std::string rows;
  for (const auto& [phase, seconds] : run.worker_seconds) {
    rows += fmt::format(
        R"(<tr><td>{0}</td><td>{1:.1f}%</td><td><div style="width:{1:.1f}%" title="{2:.2f} s"></div></td></tr>)",
        html_text(phase), 100 * seconds / total, seconds);
  }
  return card(is_alone ? "Where the workers' time went" : "Time: " + run.label,
              fmt::format(R"(<table class="shares">{}</table>)", rows));
}

std::string recoveries_section(const RunRecord& run) {
  if (run.events.empty() && run.recoveries == 0) return {};
  std::string summary =
      run.recoveries == 0 ? "No recoveries" : fmt::format("Recoveries: {}", run.recoveries);
  for (const auto& [kind, count] : run.extra_leases)
    summary += fmt::format(" · leases {}: {}", kind, count_text(count));
  Grid grid{"", {"Time", "Epoch", "Event"}};
  for (const RunRecord::Event& event :
       std::span(run.events).last(std::min(run.events.size(), kMostEvents))) {
    grid.rows.push_back({fmt::format("{:.1f} s", event.time - run.started_at),
                         fmt::format("{:.2f}", event.epoch),
                         (event.is_warning ? "⚠ " : "") + event.text});
  }
  return "<h2>Recoveries and events</h2>\n" + card(summary, table_of(grid));
}

std::string heading(const RunRecord& run) {
  std::string html =
      fmt::format(R"(<h1>{} <span class="state {}">{}</span></h1>)", html_text(run.name),
                  run.state == "succeeded" ? "good" : (run.state == "running" ? "" : "bad"),
                  html_text(state_text(run)));
  html += fmt::format("\n<p>{}</p><p class=\"bad\">{}</p><p>{}</p>\n", html_text(run.description),
                      html_text(run.error), html_text(origin_text(run)));
  const Grid results = results_grid({&run, 1});
  if (results.rows.size() > kMostTiles) return html;
  html += R"(<div class="tiles">)";
  for (const Grid::Row& row : results.rows)
    html += card("", fmt::format("<span>{}</span><b>{}</b>", html_text(row[0]), html_text(row[1])));
  return html + "</div>\n";
}

}  // namespace

std::string html_page(Runs runs) {
  const bool is_alone = runs.size() == 1;
  const std::string title =
      is_alone ? html_text(runs[0].name) : fmt::format("{} runs", runs.size());
  const Grid results = results_grid(runs);
  const Grid settings = settings_grid(runs);
  std::string times;
  for (const RunRecord& run : runs) times += time_card(run, is_alone);

  std::string body =
      is_alone ? heading(runs[0])
               : fmt::format("<h1>{}</h1>\n", title) + section(results) + section(settings);
  body += section(checks_grid(runs));
  body +=
      section("Metrics", learning_charts(runs), is_alone ? confusion_card(runs[0].confusion) : "");
  if (is_alone && results.rows.size() > kMostTiles) body += section(results);
  body += section("Speed", speed_charts(runs), times) + section("Resources", usage_charts(runs));
  if (is_alone) body += recoveries_section(runs[0]);
  body += section(roles_grid(runs)) + section(nodes_grid(runs));
  if (is_alone && !settings.rows.empty())
    body += fmt::format("<details><summary>Settings</summary>{}</details>\n",
                        card("", table_of(settings)));
  return fmt::format(R"(<!doctype html>
{}
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{} · Troupe</title>
<style>
{}</style></head>
<body>
{}</body></html>
)",
                     kSignature, title, kStyle, body);
}

}  // namespace troupe
