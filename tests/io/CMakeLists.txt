find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)  # Only its header, to check the declarations.

add_executable(test-io checkpoint.cpp formats.cpp fuzz.cpp replacement.cpp resume.cpp safetensors.cpp)
target_link_libraries(test-io PRIVATE sinter::compiled sinter-doctest-main nlohmann_json::nlohmann_json)
target_include_directories(test-io SYSTEM PRIVATE ${ZLIB_INCLUDE_DIRS})
target_compile_definitions(test-io PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
sinter_add_device_tests(NAME io COMMAND test-io)

find_path(SINTER_DLPACK_INCLUDE dlpack/dlpack.h)
if(SINTER_DLPACK_INCLUDE)
  target_sources(test-io PRIVATE sharing.cpp)
  target_include_directories(test-io SYSTEM PRIVATE ${SINTER_DLPACK_INCLUDE})
else()
  add_test(NAME io.sharing COMMAND sh -c "echo 'apt-get install libdlpack-dev' && exit 77")
  set_tests_properties(io.sharing PROPERTIES SKIP_RETURN_CODE 77)
endif()

add_test(NAME io.python COMMAND sh -c [[command -v python3 || exit 77 && exec python3 "$@"]] -
                                ${CMAKE_CURRENT_SOURCE_DIR}/check_written.py $<TARGET_FILE:test-io>)
set_tests_properties(io.python PROPERTIES ENVIRONMENT SINTER_DEVICE=cpu SKIP_RETURN_CODE 77)
