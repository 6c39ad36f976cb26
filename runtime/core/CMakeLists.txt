troupe_library(core
  SOURCES buffer.cpp buffer_pool.cpp cgroup.cpp checksum.cpp file.cpp machine.cpp random.cpp tensor.cpp
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE random123 PkgConfig::xxhash)
