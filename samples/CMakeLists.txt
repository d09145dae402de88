find_package(ZLIB)
find_path(SINTER_JSON_INCLUDE nlohmann/json.hpp)
find_path(SINTER_CXXOPTS_INCLUDE cxxopts.hpp)
if(NOT ZLIB_FOUND OR NOT SINTER_JSON_INCLUDE OR NOT SINTER_CXXOPTS_INCLUDE)
  message(FATAL_ERROR "The samples need zlib, nlohmann/json and cxxopts: "
                      "apt-get install zlib1g-dev nlohmann-json3-dev libcxxopts-dev")
endif()

add_library(sample-common STATIC
  common/fashion_mnist.cpp common/flags.cpp common/idx.cpp common/progress.cpp common/training.cpp)
target_include_directories(sample-common PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(sample-common SYSTEM PUBLIC ${SINTER_JSON_INCLUDE} PRIVATE ${SINTER_CXXOPTS_INCLUDE})
target_link_libraries(sample-common PUBLIC sinter::compiled PRIVATE ZLIB::ZLIB)

foreach(sample mlp)
  add_executable(${sample} ${sample}.cpp)
  target_link_libraries(${sample} PRIVATE sample-common)
endforeach()
