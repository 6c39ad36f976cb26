#pragma once

#include "runtime/checkpoint/catalogue.h"
#include "runtime/report/pages/grids.h"

namespace troupe {

/// Near the top of each page, so that a file of the user's is never taken for one.
inline constexpr std::string_view kSignature = "<!-- Written by Troupe -->";

/// One run's report, or a comparison of several.
std::string markdown_page(Runs runs);
std::string html_page(Runs runs);
/// A test case for the run, and one for each check.
std::string junit_page(const RunRecord& run);

/// Throws InputError if it would replace a file that is no such page.
void write_page(const std::filesystem::path& file, const std::string& page);
/// Writes report.md, report.html and junit.xml. `warn` is told of each that could not be.
void write_pages(const RunRecord& run, const std::filesystem::path& folder, const Warn& warn);

/// Removes those three, if they are ours.
void withdraw_pages(const std::filesystem::path& folder);

}  // namespace troupe
