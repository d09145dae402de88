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
