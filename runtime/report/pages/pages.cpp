#include "runtime/report/pages/pages.h"

#include <fmt/format.h>

#include <fstream>
#include <pugixml.hpp>
#include <sstream>

#include "runtime/text/display.h"

namespace troupe {
namespace {

/// A comment on a pull request holds 65,536 characters.
constexpr size_t kMostMarkdownRows = 100;

std::string markdown_row(const Grid::Row& row) {
  std::string line = "|";
  for (const std::string& cell : row) line += fmt::format(" {} |", markdown_text(cell));
  return line + "\n";
}

std::string markdown_of(const Grid& grid) {
  if (grid.rows.empty()) return {};
  std::string text = fmt::format("\n### {}\n\n{}|", grid.title, markdown_row(grid.head));
  for (size_t column = 0; column < grid.head.size(); ++column) text += "---|";
  text += '\n';
  const size_t shown = std::min(grid.rows.size(), kMostMarkdownRows);
  for (size_t row = 0; row < shown; ++row) text += markdown_row(grid.rows[row]);
  if (shown < grid.rows.size()) text += fmt::format("\nAnd {} more.\n", grid.rows.size() - shown);
  return text;
}

constexpr std::array kPageNames{"report.md", "report.html", "junit.xml"};

bool is_our_page(const std::filesystem::path& file) {
  std::string start(128, '\0');
  std::ifstream(file).read(start.data(), std::ssize(start));
  return start.contains(kSignature);
}

}  // namespace

std::string markdown_page(Runs runs) {
  std::string text = fmt::format("{}\n", kSignature);
  if (runs.size() > 1) {
    return text + fmt::format("## {} runs\n", runs.size()) + markdown_of(results_grid(runs)) +
           markdown_of(checks_grid(runs)) + markdown_of(settings_grid(runs));
  }
  const RunRecord& run = runs[0];
  text += fmt::format("## {}: {}\n", markdown_text(run.name), markdown_text(state_text(run)));
  for (const auto& [title, line] : {std::pair{"Description", run.description},
                                    {"Error", run.error},
                                    {"Run", origin_text(run)}}) {
    if (!line.empty()) text += fmt::format("\n**{}:** {}\n", title, markdown_text(line));
  }
  for (const auto grid_of : {checks_grid, results_grid, roles_grid, nodes_grid})
    text += markdown_of(grid_of(runs));
  return text;
}

std::string junit_page(const RunRecord& run) {
  const bool has_ended_well = run.has_finished();
  const auto set = [](pugi::xml_node node, const char* name, const auto& value) {
    node.append_attribute(name) = printable(fmt::to_string(value)).c_str();
  };
  pugi::xml_document document;
  pugi::xml_node suite = document.append_child("testsuites").append_child("testsuite");
  set(suite, "name", run.name);
  set(suite, "tests", 1 + run.checks.size());
  set(suite, "failures", std::ranges::count(run.checks, false, &RunRecord::CheckRow::passed));
  set(suite, "errors", has_ended_well ? 0 : 1);
  set(suite, "time", fmt::format("{:.3f}", run.train_seconds));
  const auto add_case = [&](const std::string& name, const char* problem, const std::string& text) {
    pugi::xml_node test = suite.append_child("testcase");
    set(test, "classname", run.name);
    set(test, "name", name);
    if (problem != nullptr) set(test.append_child(problem), "message", text);
    test.append_child("system-out").text() = printable(text).c_str();
  };
  add_case("run", has_ended_well ? nullptr : "error",
           run.error.empty() ? state_text(run) : run.error);
  for (const RunRecord::CheckRow& check : run.checks) {
    add_case(
        check.aggregate + " " + check.metric, check.passed ? nullptr : "failure",
        check.value ? fmt::format("{:.6f} is {}", *check.value, check.summary) : check.summary);
  }
  std::ostringstream text;
  text << R"(<?xml version="1.0" encoding="UTF-8"?>)" << '\n' << kSignature << '\n';
  document.save(text, "  ", pugi::format_indent | pugi::format_no_declaration);
  return text.str();
}

void write_page(const std::filesystem::path& file, const std::string& page) try {
  if (is_path_taken(file) && !is_our_page(file))
    throw InputError("{} is not a report of Troupe's, so it is not replaced", file.string());
  create_directories(absolute(file).parent_path());
  replace_file(file, page);
} catch (const std::system_error& error) {
  throw InputError("{}", error.what());
}

void write_pages(const RunRecord& run, const std::filesystem::path& folder, const Warn& warn) {
  const std::array pages{markdown_page({&run, 1}), html_page({&run, 1}), junit_page(run)};
  for (size_t i = 0; i < pages.size(); ++i) {
    try {
      write_page(folder / kPageNames.at(i), pages.at(i));
    } catch (const InputError& error) {
      warn(error.what());
    }
  }
}

void withdraw_pages(const std::filesystem::path& folder) {
  for (const char* name : kPageNames) {
    if (is_our_page(folder / name)) remove(folder / name);
  }
}

}  // namespace troupe
