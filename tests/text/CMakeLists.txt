add_executable(test-text readers.cpp training.cpp)
target_link_libraries(test-text PRIVATE sample-text sinter-doctest-main)
target_compile_definitions(test-text PRIVATE SAMPLES="$<TARGET_FILE_DIR:rnnlm>")
add_dependencies(test-text rnnlm tagger tagger_chars tree_lstm)

add_test(NAME text.common COMMAND test-text --test-suite=readers,training)
set_tests_properties(text.common PROPERTIES ENVIRONMENT SINTER_DEVICE=cpu)
sinter_add_device_tests(NAME text COMMAND test-text --test-suite=devices)
set_property(TEST text.cuda APPEND PROPERTY ENVIRONMENT SINTER_DETERMINISTIC=1)  # A resumed run must match bit for bit.
