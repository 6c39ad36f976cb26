troupe_test(job SOURCES job_test.cpp LINKS troupe_job)
