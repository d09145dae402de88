find_package(doctest REQUIRED)

set(topics accuracy halves memory operations random selection)
list(TRANSFORM topics APPEND .cpp OUTPUT_VARIABLE sources)
add_executable(test-vector-math main.cpp ${sources})
target_link_libraries(test-vector-math PRIVATE sinter::sinter doctest::doctest)

foreach(topic IN LISTS topics)
  add_test(NAME vector_math.${topic} COMMAND test-vector-math --source-file=*/${topic}.cpp)
endforeach()
sinter_label_slow(vector_math.accuracy vector_math.operations)
