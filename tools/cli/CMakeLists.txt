add_executable(sinter-cli main.cpp cache.cpp checks.cpp doctor.cpp)
target_include_directories(sinter-cli SYSTEM PRIVATE ${SINTER_CXXOPTS_INCLUDE})
target_compile_definitions(sinter-cli PRIVATE SINTER_CLI_VERSION="${PROJECT_VERSION}")
target_compile_options(sinter-cli PRIVATE -Wconversion -O0)  # Its time goes into the library and the disk.
target_link_libraries(sinter-cli PRIVATE sinter::compiled)
if(SINTER_INSTALL)
  install(TARGETS sinter-cli COMPONENT cli EXCLUDE_FROM_ALL)
endif()
