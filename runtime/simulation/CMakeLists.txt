troupe_library(simulation
  SOURCES disk.cpp effort.cpp event_queue.cpp faults.cpp host.cpp network.cpp stand_in.cpp
  PUBLIC troupe_roles)
