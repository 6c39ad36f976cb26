find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)
include(GoogleTest)

foreach(folder IN ITEMS
    support core graph backends cpu gpu text params tables data records eval checkpoint net job
    cluster fuzz roles simulation actors apps cmake crosscheck)
  add_subdirectory(${folder})
endforeach()
