troupe_library(op_cases SOURCES op_cases.cpp PUBLIC troupe_graph)
troupe_test(graph SOURCES gradient_test.cpp planning_test.cpp LINKS troupe_op_cases)
