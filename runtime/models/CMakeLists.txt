troupe_library(models
  SOURCES
    click.cpp features.cpp layers.cpp model.cpp network.cpp step_buffers.cpp two_tower.cpp
    expr/arithmetic.cpp expr/movement.cpp expr/net.cpp expr/products.cpp expr/state.cpp
  PUBLIC troupe_graph troupe_params troupe_records troupe_tables)
