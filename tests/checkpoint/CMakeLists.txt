troupe_test(checkpoint SOURCES checkpoint_test.cpp LINKS troupe_checkpoint)
