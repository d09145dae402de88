# These samples build a graph for each example, so the speed of their own code counts.
add_compile_options(-O2)

add_library(sample-text STATIC layers.cpp lines.cpp sentences.cpp tagged.cpp trees.cpp)
target_link_libraries(sample-text PUBLIC sample-common PRIVATE ZLIB::ZLIB)

foreach(sample rnnlm tagger tagger_chars tree_lstm)
  add_executable(${sample} ../${sample}.cpp)
  target_link_libraries(${sample} PRIVATE sample-text)
endforeach()
