troupe_test(actors SOURCES threads_test.cpp LINKS troupe_actors troupe_training)
