add_library(sample-fitting STATIC csv.cpp guesses.cpp normal_equations.cpp numerals.cpp observations.cpp problem.cpp)
target_link_libraries(sample-fitting PUBLIC sample-common PRIVATE ZLIB::ZLIB)

add_executable(fit ../fit.cpp)
target_link_libraries(fit PRIVATE sample-fitting)
