troupe_library(report
  SOURCES
    console.cpp json_files.cpp recorder.cpp result.cpp run_folder.cpp run_record.cpp sizing.cpp
    timeline.cpp
    nodes/monitor.cpp nodes/nvml.cpp nodes/probe.cpp
    pages/chart.cpp pages/grids.cpp pages/html_page.cpp pages/pages.cpp pages/plots.cpp
    tensorboard/event_file.cpp tensorboard/event_folder.cpp
  PUBLIC troupe_job troupe_net nlohmann_json::nlohmann_json
  PRIVATE
    absl::strings absl::time PkgConfig::isal pugixml::pugixml spdlog::spdlog troupe_schema
    ${CMAKE_DL_LIBS})
troupe_embed(troupe_report pages/style.css)
set_source_files_properties(nodes/probe.cpp
  PROPERTIES COMPILE_DEFINITIONS TROUPE_VERSION="${PROJECT_VERSION}")
# Little of this runs more than once, and it is slow to optimise.
target_compile_options(troupe_report PRIVATE $<$<CONFIG:Release>:-Og>)
