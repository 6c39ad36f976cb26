troupe_test(fuzz SOURCES decoders.cpp replay_test.cpp LINKS troupe_checkpoint troupe_net)
