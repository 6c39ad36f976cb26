troupe_test(tables SOURCES tables_test.cpp LINKS troupe_checkpoint)
