troupe_test(eval SOURCES eval_test.cpp LINKS troupe_eval)
