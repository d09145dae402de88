find_path(SINTER_PCRE2_INCLUDE pcre2.h)
find_library(SINTER_PCRE2_LIBRARY pcre2-8)
if(NOT SINTER_PCRE2_INCLUDE OR NOT SINTER_PCRE2_LIBRARY)
  message(FATAL_ERROR "The samples need PCRE2: apt-get install libpcre2-dev")
endif()

add_library(sample-models STATIC corpus.cpp folder.cpp generation.cpp gpt2_files.cpp image.cpp json_file.cpp
                                 resnet_files.cpp tokenizer.cpp transformer.cpp utf8.cpp words.cpp)
target_include_directories(sample-models SYSTEM PRIVATE ${SINTER_PCRE2_INCLUDE} ${SINTER_STB_INCLUDE})
target_link_libraries(sample-models PUBLIC sample-common PRIVATE ZLIB::ZLIB ${SINTER_PCRE2_LIBRARY})

foreach(sample gpt gpt2 resnet)
  add_executable(${sample} ../${sample}.cpp)
  target_link_libraries(${sample} PRIVATE sample-models)
endforeach()
