troupe_test(text SOURCES text_test.cpp LINKS troupe_text ZLIB::ZLIB)
