add_library(sample-models STATIC corpus.cpp folder.cpp generation.cpp gpt2_files.cpp image.cpp json_file.cpp
                                 resnet_files.cpp tokenizer.cpp transformer.cpp utf8.cpp words.cpp)
target_include_directories(sample-models SYSTEM PRIVATE ${SINTER_PCRE2_INCLUDE} ${SINTER_STB_INCLUDE})
target_link_libraries(sample-models PUBLIC sample-common PRIVATE ZLIB::ZLIB ${SINTER_PCRE2_LIBRARY})

foreach(sample gpt gpt2 resnet)
  add_executable(${sample} ../${sample}.cpp)
  target_link_libraries(${sample} PRIVATE sample-models)
endforeach()
