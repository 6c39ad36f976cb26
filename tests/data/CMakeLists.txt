troupe_test(data SOURCES data_test.cpp LINKS troupe_data ZLIB::ZLIB)
