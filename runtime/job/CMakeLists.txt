troupe_library(job
  SOURCES
    checks_section.cpp document.cpp hit_rate_section.cpp job.cpp model_section.cpp
    recommender_sections.cpp records_section.cpp resources_section.cpp setting.cpp
    simulate_section.cpp train_section.cpp users_sections.cpp users_settings.cpp
  PUBLIC troupe_data troupe_eval troupe_models troupe_retrieval troupe_store
  PRIVATE absl::strings yaml-cpp)
