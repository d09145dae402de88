# Finds what the samples and tools need beyond the library. If some is missing, SINTER_BUILD_SAMPLES=AUTO turns off.

find_package(ZLIB QUIET)
find_path(SINTER_CXXOPTS_INCLUDE cxxopts.hpp)
find_path(SINTER_STB_INCLUDE stb/stb_image_write.h)
find_path(SINTER_PCRE2_INCLUDE pcre2.h)
find_library(SINTER_PCRE2_LIBRARY pcre2-8)
if(NOT (ZLIB_FOUND AND SINTER_JSON_INCLUDE AND SINTER_CXXOPTS_INCLUDE AND SINTER_STB_INCLUDE AND SINTER_PCRE2_INCLUDE
        AND SINTER_PCRE2_LIBRARY))
  set(remedy "apt-get install zlib1g-dev nlohmann-json3-dev libcxxopts-dev libstb-dev libpcre2-dev")
  if(NOT SINTER_BUILD_SAMPLES STREQUAL AUTO)
    message(FATAL_ERROR "The samples need zlib, nlohmann/json, cxxopts, stb and PCRE2: ${remedy}")
  endif()
  message(STATUS "The samples are left out. They need: ${remedy}")
  set(SINTER_BUILD_SAMPLES OFF)
endif()
