troupe_test(roles SOURCES agenda_test.cpp lease_book_test.cpp LINKS troupe_roles)
