find_path(SINTER_JSON_INCLUDE nlohmann/json.hpp REQUIRED)
find_path(SINTER_CXXOPTS_INCLUDE cxxopts.hpp REQUIRED)

add_executable(sinter-bench main.cpp kernels.cpp models.cpp)
target_include_directories(sinter-bench SYSTEM PRIVATE ${SINTER_JSON_INCLUDE} ${SINTER_CXXOPTS_INCLUDE})
target_link_libraries(sinter-bench PRIVATE sinter::compiled)

add_executable(sinter-bench-gradient-check gradient_check.cpp)
target_link_libraries(sinter-bench-gradient-check PRIVATE sinter::compiled)
