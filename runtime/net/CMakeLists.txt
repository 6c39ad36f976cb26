troupe_library(net
  SOURCES
    byte_budget.cpp codec.cpp host_port.cpp key.cpp link.cpp local_transport.cpp shared_memory.cpp
    tcp_transport.cpp zmq_endpoint.cpp zmq_parts.cpp zmq_transport.cpp
  PUBLIC troupe_checkpoint absl::inlined_vector
  PRIVATE troupe_schema cppzmq PkgConfig::zmq)
