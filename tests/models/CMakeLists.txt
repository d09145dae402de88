add_executable(test-models readers.cpp samples.cpp)
target_include_directories(test-models SYSTEM PRIVATE ${SINTER_STB_INCLUDE})
target_link_libraries(test-models PRIVATE sample-models sinter-doctest-main)
target_compile_definitions(test-models PRIVATE SAMPLES="$<TARGET_FILE_DIR:gpt2>"
                                               EXPECTED_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
add_dependencies(test-models gpt gpt2 resnet)

add_test(NAME models.common COMMAND test-models --test-suite=readers,use)
set_tests_properties(models.common PROPERTIES ENVIRONMENT SINTER_DEVICE=cpu)
sinter_add_device_tests(NAME models COMMAND test-models --test-suite=devices)
