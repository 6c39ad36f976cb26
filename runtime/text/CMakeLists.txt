troupe_library(text
  SOURCES
    byte_source.cpp cells.cpp display.cpp ids.cpp input_files.cpp line_reader.cpp npy.cpp numbers.cpp
    secrets.cpp table_reader.cpp
  PUBLIC troupe_core
  PRIVATE ZLIB::ZLIB absl::strings absl::time FastFloat::fast_float)
