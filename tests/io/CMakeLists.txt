find_package(nlohmann_json REQUIRED)

add_executable(test-io checkpoint.cpp replacement.cpp safetensors.cpp)
target_link_libraries(test-io PRIVATE sinter::compiled sinter-doctest-main nlohmann_json::nlohmann_json)
sinter_add_device_tests(NAME io COMMAND test-io)
