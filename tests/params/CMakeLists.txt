troupe_test(params SOURCES params_test.cpp LINKS troupe_params rapidcheck)
