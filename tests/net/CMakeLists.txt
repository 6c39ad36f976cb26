troupe_test(net SOURCES net_test.cpp LINKS troupe_net)
