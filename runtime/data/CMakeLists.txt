troupe_library(data
  SOURCES dataset.cpp idx.cpp plan.cpp sampler.cpp targets.cpp
  PUBLIC troupe_text)
