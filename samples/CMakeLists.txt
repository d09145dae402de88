find_package(ZLIB)
find_path(SINTER_JSON_INCLUDE nlohmann/json.hpp)
find_path(SINTER_CXXOPTS_INCLUDE cxxopts.hpp)
find_path(SINTER_STB_INCLUDE stb/stb_image_write.h)
if(NOT ZLIB_FOUND OR NOT SINTER_JSON_INCLUDE OR NOT SINTER_CXXOPTS_INCLUDE OR NOT SINTER_STB_INCLUDE)
  message(FATAL_ERROR "The samples need zlib, nlohmann/json, cxxopts and stb: "
                      "apt-get install zlib1g-dev nlohmann-json3-dev libcxxopts-dev libstb-dev")
endif()

# A sample's time goes into generated kernels, so optimising its own code further would only slow the build.
add_compile_options(-Og)

add_library(sample-common STATIC common/fashion_mnist.cpp common/flags.cpp common/idx.cpp common/json_line.cpp
                                 common/loss_history.cpp common/pictures.cpp common/progress.cpp common/training.cpp)
target_include_directories(sample-common PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(sample-common SYSTEM PUBLIC ${SINTER_JSON_INCLUDE}
                                                PRIVATE ${SINTER_CXXOPTS_INCLUDE} ${SINTER_STB_INCLUDE})
target_link_libraries(sample-common PUBLIC sinter::compiled PRIVATE ZLIB::ZLIB)

foreach(sample mlp cnn vae ensemble)
  add_executable(${sample} ${sample}.cpp)
  target_link_libraries(${sample} PRIVATE sample-common)
endforeach()

if(TARGET sinter::distributed)
  add_executable(data_parallel data_parallel.cpp)
  target_link_libraries(data_parallel PRIVATE sample-common sinter::distributed)
endif()

add_subdirectory(fitting)
add_subdirectory(models)
add_subdirectory(text)
