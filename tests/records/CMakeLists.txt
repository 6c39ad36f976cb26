troupe_test(records SOURCES records_test.cpp LINKS troupe_records)
