find_package(ZLIB REQUIRED)

add_executable(test-samples fit.cpp fit_input.cpp input.cpp progress.cpp training.cpp)
target_link_libraries(test-samples PRIVATE sample-fitting sinter-doctest-main ZLIB::ZLIB)
target_compile_definitions(test-samples PRIVATE SAMPLES="$<TARGET_FILE_DIR:mlp>"
                                                EXPECTED_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
add_dependencies(test-samples mlp cnn vae ensemble fit)

add_test(NAME samples.common COMMAND test-samples --test-suite=input,progress,training)
set_tests_properties(samples.common PROPERTIES ENVIRONMENT SINTER_DEVICE=cpu)
# The reference device would take a minute over these models.
add_test(NAME samples.cpu COMMAND test-samples --test-suite=devices)
set_tests_properties(samples.cpu PROPERTIES LABELS cpu ENVIRONMENT SINTER_DEVICE=cpu)
sinter_add_cuda_test(NAME samples.cuda COMMAND test-samples --test-suite=devices)
set_property(TEST samples.cuda APPEND PROPERTY ENVIRONMENT SINTER_DETERMINISTIC=1)  # A resumed run must match bit for bit.

# The whole recipe on the real data, where Debian's package is installed: at least 0.88.
add_test(NAME samples.mlp.accuracy COMMAND mlp --device cpu)
set_tests_properties(samples.mlp.accuracy PROPERTIES PASS_REGULAR_EXPRESSION "test accuracy 0\\.(8[89]|9)"
                                                     SKIP_REGULAR_EXPRESSION "there is no directory" RUN_SERIAL ON)
sinter_label_slow(samples.common samples.cuda samples.mlp.accuracy)

add_test(NAME fit.common COMMAND test-samples --test-suite=fit)
add_test(NAME fit.nist COMMAND test-samples "--test-suite=fit nist")
set_tests_properties(fit.common fit.nist PROPERTIES ENVIRONMENT SINTER_DEVICE=cpu)
set_tests_properties(fit.nist PROPERTIES SKIP_REGULAR_EXPRESSION "SINTER_NIST_DIR does not name")
sinter_add_device_tests(NAME fit COMMAND test-samples "--test-suite=fit devices")
